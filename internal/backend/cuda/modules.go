package cuda

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/syrinx-tts/syrinx/internal/atomicfile"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
	"github.com/syrinx-tts/syrinx/internal/cachedir"
)

// kernelsPerModule spreads NVRTC's start-up cost while leaving work for several cores.
const kernelsPerModule = 16

// kernelStore compiles kernels, and keeps them for all of a device's programs.
type kernelStore struct {
	nvrtc     *nv.NVRTC
	version   [2]int32
	arch      int
	folder    string // empty if there is nowhere to cache
	functions map[string]nv.Function
}

func (d *Device) startKernels() error {
	nvrtc, err := nv.LoadNVRTC(d.driverMajor)
	if err != nil {
		return err
	}
	d.kernels = kernelStore{nvrtc: nvrtc, arch: d.info.arch(), folder: cacheFolder(), functions: map[string]nv.Function{}}
	return nvrtc.Version(&d.kernels.version[0], &d.kernels.version[1])
}

func cacheFolder() string {
	if root, err := cachedir.Root(); err == nil {
		return filepath.Join(root, "kernels")
	}
	return ""
}

// loadKernels makes sure that each launch's function is loaded.
func (d *Device) loadKernels(launches []*kernel.Launch) error {
	seen := map[string]bool{}
	var missing []*kernel.Launch
	for _, l := range launches {
		if d.kernels.functions[l.Name] == 0 && !seen[l.Name] {
			seen[l.Name], missing = true, append(missing, l)
		}
	}
	modules := slices.Collect(slices.Chunk(missing, kernelsPerModule))
	images := make([][]byte, len(modules))
	var compilers errgroup.Group
	compilers.SetLimit(runtime.GOMAXPROCS(0))
	for i, module := range modules {
		compilers.Go(func() (err error) {
			images[i], err = d.kernels.image(kernel.Module(module))
			return err
		})
	}
	if err := compilers.Wait(); err != nil {
		return err
	}
	for i, module := range modules {
		if err := d.loadModule(images[i], module); err != nil {
			return err
		}
	}
	return nil
}

func (d *Device) loadModule(image []byte, launches []*kernel.Launch) error {
	var module nv.Module
	if err := d.driver.LoadModule(&module, &image[0]); err != nil {
		return fmt.Errorf("%w; the driver may be too old for NVRTC %d.%d", err, d.kernels.version[0], d.kernels.version[1])
	}
	d.atClose(func() error { return d.driver.UnloadModule(module) })
	for _, l := range launches {
		var f nv.Function
		if err := d.driver.Function(&f, module, l.Name); err != nil {
			return err
		}
		if l.Shared > kernel.DefaultShared {
			if err := d.driver.SetFunctionAttribute(f, nv.FunctionMaxDynamicShared, int32(l.Shared)); err != nil {
				return err
			}
		}
		d.kernels.functions[l.Name] = f
	}
	return nil
}

// image compiles the source, unless the cache has it. A cached file is the image's checksum, then the image.
func (k *kernelStore) image(source string) ([]byte, error) {
	if k.folder == "" {
		return k.nvrtc.Compile(source, k.arch)
	}
	path := filepath.Join(k.folder, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, k.version, k.arch, source))))
	if data, _ := os.ReadFile(path); len(data) > sha256.Size {
		if sum := sha256.Sum256(data[sha256.Size:]); bytes.HasPrefix(data, sum[:]) {
			return data[sha256.Size:], nil
		}
	}
	image, err := k.nvrtc.Compile(source, k.arch)
	if err == nil && os.MkdirAll(k.folder, 0o700) == nil {
		sum := sha256.Sum256(image)
		_ = atomicfile.WriteFile(path, sum[:], image) // a cache that cannot be written only costs time
	}
	return image, err
}
