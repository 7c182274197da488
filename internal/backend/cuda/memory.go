package cuda

import (
	"cmp"
	"fmt"
	"sync"
	"unsafe"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda/nv"
)

// arena is the working memory that a device's programs share.
type arena struct {
	base  nv.Ptr
	bytes int
}

// reserve grows the arena. The old one is freed first, since it holds nothing between runs.
func (d *Device) reserve(bytes int) error {
	if bytes <= d.arena.bytes {
		return nil
	}
	if err := d.release(&d.arena.base); err != nil {
		return err
	}
	d.arena.bytes = 0
	base, err := d.alloc(bytes)
	if err == nil {
		d.arena = arena{base, bytes}
	}
	return err
}

func (d *Device) alloc(bytes int) (nv.Ptr, error) {
	var at nv.Ptr
	err := d.withRoom(func() error { return d.driver.Alloc(&at, uint64(bytes)) })
	var free, total uint64
	if nv.Is(err, nv.ErrOutOfMemory) && d.driver.MemoryInfo(&free, &total) == nil {
		return 0, fmt.Errorf("%w: %d MiB more are needed, but %d of %d MiB are free; use a smaller batch or shorter clips",
			graph.ErrOutOfMemory, (bytes+1<<20-1)>>20, free>>20, total>>20)
	}
	return at, err
}

// withRoom calls f again if it runs out of memory, after dropping all CUDA graphs. They take up to 64 KiB for each
// launch, which adds up over a model's lengths, and can be captured again.
func (d *Device) withRoom(f func() error) error {
	err := f()
	if !nv.Is(err, nv.ErrOutOfMemory) {
		return err
	}
	for _, p := range d.programs {
		if err := p.dropReplay(); err != nil {
			return err
		}
	}
	return f()
}

// release frees an allocation, if there is one, and forgets it.
func (d *Device) release(at *nv.Ptr) error {
	old := *at
	if *at = 0; old == 0 {
		return nil
	}
	return d.driver.Free(old)
}

func (d *Device) freeMemory() error {
	first := cmp.Or(d.release(&d.arena.base), d.freeStaging())
	for _, at := range d.variables {
		first = cmp.Or(first, d.driver.Free(at))
	}
	return first
}

// variable returns a variable's address, and copies it to the GPU if it is new.
func (d *Device) variable(v *graph.Variable) (nv.Ptr, error) {
	if at := d.variables[v]; at != 0 {
		return at, nil
	}
	at, err := d.alloc(4 * len(v.Data))
	if err != nil {
		return 0, err
	}
	d.variables[v] = at
	return at, d.upload(transfer{at, v.Data})
}

// Push copies the variables' Data to the GPU.
func (d *Device) Push(variables ...*graph.Variable) error {
	return d.copyVariables(variables, d.upload)
}

// Pull copies the variables from the GPU to their Data.
func (d *Device) Pull(variables ...*graph.Variable) error {
	return d.copyVariables(variables, d.download)
}

func (d *Device) copyVariables(variables []*graph.Variable, move func(...transfer) error) error {
	return d.do(func() error {
		for _, v := range variables {
			if at := d.variables[v]; at != 0 {
				if err := move(transfer{at, v.Data}); err != nil {
					return fmt.Errorf("%s: %w", v.Name, err)
				}
			}
		}
		return nil
	})
}

// transfer pairs host memory with its place on the GPU. All copies pass through the staging buffer, because the
// driver may use an address after the call that was given it.
type transfer struct {
	device nv.Ptr
	host   []float32
}

// stage returns a part of the staging buffer for each transfer. Earlier copies may still be using them.
func (d *Device) stage(transfers []transfer) ([][]float32, error) {
	total := 0
	for _, t := range transfers {
		total += len(t.host)
	}
	if total > len(d.staging) {
		if err := d.wait(); err != nil {
			return nil, err
		}
		var memory unsafe.Pointer
		total = max(total, 2*len(d.staging), 1<<16)
		if err := cmp.Or(d.freeStaging(), d.driver.AllocHost(&memory, 4*uint64(total))); err != nil {
			return nil, err
		}
		d.staging = unsafe.Slice((*float32)(memory), total)
	}
	parts, rest := make([][]float32, len(transfers)), d.staging
	for i, t := range transfers {
		parts[i], rest = rest[:len(t.host)], rest[len(t.host):]
	}
	return parts, nil
}

func (d *Device) freeStaging() error {
	old := d.staging
	if d.staging = nil; old == nil {
		return nil
	}
	return d.driver.FreeHost(unsafe.Pointer(&old[0]))
}

// upload queues copies to the GPU. The host's memory is free to change once it returns.
func (d *Device) upload(transfers ...transfer) error {
	if err := d.wait(); err != nil {
		return err
	}
	parts, err := d.stage(transfers)
	for i, part := range parts {
		copyTogether(part, transfers[i].host)
		err = cmp.Or(err, d.driver.Upload(transfers[i].device, unsafe.Pointer(&part[0]), 4*uint64(len(part)), d.stream))
	}
	return err
}

// download waits for all work, and copies from the GPU.
func (d *Device) download(transfers ...transfer) error {
	parts, err := d.stage(transfers)
	for i, part := range parts {
		err = cmp.Or(err, d.driver.Download(unsafe.Pointer(&part[0]), transfers[i].device, 4*uint64(len(part)), d.stream))
	}
	if err != nil {
		return err
	}
	if err := d.wait(); err != nil {
		return err
	}
	for i, part := range parts {
		copyTogether(transfers[i].host, part)
	}
	return nil
}

// copyTogether shares a large copy among cores, because the GPU is idle meanwhile.
func copyTogether(to, from []float32) {
	const least, cores = 1 << 18, 8 // a smaller share takes less than waking a core
	share := max(least, len(to)/cores+1)
	var others sync.WaitGroup
	for ; len(to) > share; to, from = to[share:], from[share:] {
		to, from := to[:share], from
		others.Go(func() { copy(to, from) })
	}
	copy(to, from)
	others.Wait()
}
