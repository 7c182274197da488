// Package atomicfile writes files that appear whole or not at all, even when the
// process is killed or the disk fills up.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	tempPrefix = ".syrinx-"
	tempSuffix = ".tmp"
)

// File is a temporary file that takes its target's place on Commit. It can seek.
type File struct {
	*os.File
	target  string
	inPlace bool // the target is a device or a pipe, which a rename would destroy
	done    bool
}

// Create starts a file that will replace path. Defer Abort and end with Commit.
// An existing file keeps its permissions, a symbolic link is followed, and a
// device or pipe such as /dev/stdout is written directly.
func Create(path string) (*File, error) {
	old, err := os.Stat(path)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return nil, writeError(path, err)
		}
		return &File{File: f, target: path, inPlace: true}, nil
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	// os.CreateTemp would ignore the umask and leave the file private.
	temp := filepath.Join(filepath.Dir(path), tempPrefix+rand.Text()+tempSuffix)
	f, err := os.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, writeError(path, err)
	}
	if exists {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no permissions
	}
	return &File{File: f, target: path}, nil
}

// Commit flushes the file to disk and moves it into place. On failure the target is untouched.
func (f *File) Commit() error {
	defer f.Abort()
	if f.inPlace {
		return writeError(f.target, f.Close())
	}
	if err := f.Sync(); err != nil {
		return writeError(f.target, err)
	}
	if err := f.Close(); err != nil {
		return writeError(f.target, err)
	}
	if err := os.Rename(f.Name(), f.target); err != nil {
		return writeError(f.target, err)
	}
	f.done = true
	if dir, err := os.Open(filepath.Dir(f.target)); err == nil {
		_ = dir.Sync() // makes the rename durable where the file system allows it
		dir.Close()
	}
	return nil
}

// Abort discards the file. After Commit it does nothing.
func (f *File) Abort() {
	if f.done {
		return
	}
	f.done = true
	f.Close()
	if !f.inPlace {
		os.Remove(f.Name())
	}
}

// Stage is Create for a file of the given pieces, one after another. They are free to change
// once it returns, and the slow part is left to Commit.
func Stage(path string, pieces ...[]byte) (*File, error) {
	f, err := Create(path)
	if err != nil {
		return nil, err
	}
	for _, piece := range pieces {
		if _, err := f.Write(piece); err != nil {
			f.Abort()
			return nil, writeError(path, err)
		}
	}
	return f, nil
}

// WriteFile replaces path with the given pieces, one after another.
func WriteFile(path string, pieces ...[]byte) error {
	f, err := Stage(path, pieces...)
	if err != nil {
		return err
	}
	return f.Commit()
}

// RemoveStale deletes the temporary files that killed writers left in dir.
// Call it only while nothing is writing there.
func RemoveStale(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), tempPrefix) && strings.HasSuffix(e.Name(), tempSuffix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

// writeError names the target, because the temporary name means nothing to a user.
func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
