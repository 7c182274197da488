package trainer

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/syrinx-tts/syrinx/internal/atomicfile"
	"github.com/syrinx-tts/syrinx/internal/checkpoint"
	"github.com/syrinx-tts/syrinx/internal/command"
	"github.com/syrinx-tts/syrinx/internal/runlog"
)

// takeFolder makes or finds the run folder, and locks it against other runs.
func (r *run) takeFolder(out io.Writer) (*runlog.Log, error) {
	switch o := r.options; {
	case o.ContinuePath != "":
		return runlog.Reopen(out, o.ContinuePath)
	case o.Out != "":
		return runlog.Claim(out, o.Out)
	}
	return runlog.Create(out, r.config.OutputPath, r.config.RunName)
}

// openLog has the first worker open the log. Its launcher, if it has one, holds the folder.
func (r *run) openLog(out io.Writer) (err error) {
	switch held := r.options.brief.Folder; {
	case r.worker.Rank() != 0:
	case held != "":
		r.log, err = runlog.Attach(out, held)
	default:
		r.log, err = r.takeFolder(out)
	}
	return err
}

// shareFolder tells every worker where the folder is. They read it only to
// continue, so one that cannot see it must say so now, not after a fault.
func (r *run) shareFolder() error {
	if r.worker.Rank() == 0 {
		if err := atomicfile.RemoveStale(r.log.Dir()); err != nil {
			return err
		}
	}
	absolute, err := filepath.Abs(r.log.Dir())
	if err != nil {
		return err
	}
	shared, err := r.worker.Broadcast([]byte(absolute))
	if err != nil {
		return err
	}
	if r.folder = string(shared); r.worker.Rank() == 0 {
		r.folder = r.log.Dir() // as the user wrote it
	}
	if _, err := os.Stat(filepath.Join(r.folder, runlog.LogName)); err != nil {
		return fmt.Errorf("cannot see the run folder (%w); put it on a file system that all machines share, at the same path", err)
	}
	return nil
}

func (o Options) sayHowToGoOn(log *runlog.Log) {
	if newestStep(log.Dir()) == 0 {
		log.Noticef("Stopped before the first checkpoint, so there is nothing to continue from.")
		return
	}
	log.Noticef("To go on: %s --continue_path %s%s", command.Word(os.Args[0]), command.Word(log.Dir()), o.unsaved)
}

func newestStep(dir string) int {
	if saved, _ := checkpoint.List(dir); len(saved) > 0 { // the workers report a folder that cannot be read
		return saved[0].Step
	}
	return 0
}
