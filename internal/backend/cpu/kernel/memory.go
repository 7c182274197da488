package kernel

import (
	"fmt"
	"syscall"
	"unsafe"

	"github.com/syrinx-tts/syrinx/graph"
)

// FloatSize is the size of an element in bytes.
const FloatSize = 4

// Addr is the address of a float in a [Region] or a borrowed slice. The collector never sees an Addr,
// so it may point outside them on the way to an element, as the origin of a padded or tiled view does.
type Addr uintptr

// Plus returns the address n floats further on.
func (a Addr) Plus(n int) Addr { return a + Addr(n*FloatSize) }

// Float returns the element at a.
func (a Addr) Float() *float32 { return (*float32)(unsafe.Add(nil, a)) }

// Floats returns the n elements from a on.
func (a Addr) Floats(n int) []float32 { return unsafe.Slice(a.Float(), n) }

// Region is zeroed, page-aligned memory outside the Go heap. Pages cost nothing until touched.
type Region struct{ mapped []byte }

// overread is how far past the end of a region a kernel may read, in bytes.
const overread = 64

// CanBorrow reports whether kernels can work in a slice as well as in a region.
func CanBorrow(data []float32) bool {
	const cacheLine = 64
	return (cap(data)-len(data))*FloatSize >= overread && addrOf(data)%cacheLine == 0
}

// Borrow returns the address of a slice on the heap, which the caller must keep alive.
func Borrow(data []float32) Addr {
	page := Addr(syscall.Getpagesize())
	if first, end := (addrOf(data)+page-1)/page*page, addrOf(data).Plus(len(data)); first < end {
		preferHugePages(unsafe.Slice((*byte)(unsafe.Pointer(first.Float())), end-first))
	}
	return addrOf(data)
}

func addrOf(data []float32) Addr { return Addr(unsafe.Pointer(unsafe.SliceData(data))) }

// Allocate maps a region of n floats.
func Allocate(n int) (*Region, error) {
	mapped, err := syscall.Mmap(-1, 0, n*FloatSize+overread,
		syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("%w: allocating %d MiB: %w", graph.ErrOutOfMemory, n*FloatSize>>20, err)
	}
	preferHugePages(mapped)
	return &Region{mapped}, nil
}

// Addr returns the address of the first float.
func (r *Region) Addr() Addr { return Addr(unsafe.Pointer(&r.mapped[0])) }

// Len returns the number of floats. A nil region has none.
func (r *Region) Len() int {
	if r == nil {
		return 0
	}
	return (len(r.mapped) - overread) / FloatSize
}

// Free returns the memory to the system. Freeing a nil or freed region does nothing.
func (r *Region) Free() {
	if r != nil && r.mapped != nil {
		_ = syscall.Munmap(r.mapped) // fails only for memory that Mmap did not return
		r.mapped = nil
	}
}
