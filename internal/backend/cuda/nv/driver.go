package nv

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Handles of the driver API.
type (
	Context   uintptr
	Stream    uintptr
	Event     uintptr
	Module    uintptr
	Function  uintptr
	Graph     uintptr
	GraphExec uintptr
)

// Constants of the driver API.
const (
	ErrOutOfMemory   = 2
	ErrNoDevice      = 100
	ErrInvalidDevice = 101
	ErrNotReady      = 600

	AttributeMajor = 75
	AttributeMinor = 76

	FunctionMaxDynamicShared = 8

	StreamNonBlocking  = 1
	EventDisableTiming = 2
	CaptureRelaxed     = 2
	// RecordInGraph makes a captured event a node that takes the time, not just an edge.
	RecordInGraph = 1
)

// Driver is the CUDA driver API. Most calls act on the calling thread's current context.
type Driver struct {
	ErrorString func(status int32, text **byte) int32 `c:"cuGetErrorString"`
	Init        func(flags uint32) error              `c:"cuInit"`
	Version     func(version *int32) error            `c:"cuDriverGetVersion"`

	DeviceCount     func(count *int32) error                          `c:"cuDeviceGetCount"`
	Device          func(device *int32, ordinal int32) error          `c:"cuDeviceGet"`
	DeviceName      func(name *byte, size, device int32) error        `c:"cuDeviceGetName"`
	DeviceUUID      func(uuid *[16]byte, device int32) error          `c:"cuDeviceGetUuid_v2"`
	DeviceAttribute func(value *int32, attribute, device int32) error `c:"cuDeviceGetAttribute"`
	DeviceMemory    func(bytes *uint64, device int32) error           `c:"cuDeviceTotalMem_v2"`

	RetainContext func(context *Context, device int32) error `c:"cuDevicePrimaryCtxRetain"`
	SetContext    func(context Context) error                `c:"cuCtxSetCurrent"`

	Alloc      func(ptr *Ptr, bytes uint64) error                              `c:"cuMemAlloc_v2"`
	Free       func(ptr Ptr) error                                             `c:"cuMemFree_v2"`
	MemoryInfo func(free, total *uint64) error                                 `c:"cuMemGetInfo_v2"`
	AllocHost  func(ptr *unsafe.Pointer, bytes uint64) error                   `c:"cuMemAllocHost_v2"`
	FreeHost   func(ptr unsafe.Pointer) error                                  `c:"cuMemFreeHost"`
	Upload     func(to Ptr, from unsafe.Pointer, bytes uint64, s Stream) error `c:"cuMemcpyHtoDAsync_v2"`
	Download   func(to unsafe.Pointer, from Ptr, bytes uint64, s Stream) error `c:"cuMemcpyDtoHAsync_v2"`

	CreateStream  func(s *Stream, flags uint32, priority int32) error `c:"cuStreamCreateWithPriority"`
	DestroyStream func(s Stream) error                                `c:"cuStreamDestroy_v2"`
	QueryStream   func(s Stream) error                                `c:"cuStreamQuery"`
	SyncStream    func(s Stream) error                                `c:"cuStreamSynchronize"`
	WaitEvent     func(s Stream, e Event, flags uint32) error         `c:"cuStreamWaitEvent"`
	CreateEvent   func(e *Event, flags uint32) error                  `c:"cuEventCreate"`
	DestroyEvent  func(e Event) error                                 `c:"cuEventDestroy_v2"`
	RecordEvent   func(e Event, s Stream) error                       `c:"cuEventRecord"`
	RecordEventAs func(e Event, s Stream, flags uint32) error         `c:"cuEventRecordWithFlags"`
	ElapsedTime   func(milliseconds *float32, start, end Event) error `c:"cuEventElapsedTime"`

	BeginCapture func(s Stream, mode int32) error                   `c:"cuStreamBeginCapture_v2"`
	EndCapture   func(s Stream, g *Graph) error                     `c:"cuStreamEndCapture"`
	Instantiate  func(exec *GraphExec, g Graph, flags uint64) error `c:"cuGraphInstantiateWithFlags"`
	UploadGraph  func(exec GraphExec, s Stream) error               `c:"cuGraphUpload"`
	LaunchGraph  func(exec GraphExec, s Stream) error               `c:"cuGraphLaunch"`
	DestroyGraph func(g Graph) error                                `c:"cuGraphDestroy"`
	DestroyExec  func(exec GraphExec) error                         `c:"cuGraphExecDestroy"`

	LoadModule           func(m *Module, image *byte) error                                                                                             `c:"cuModuleLoadData"`
	UnloadModule         func(m Module) error                                                                                                           `c:"cuModuleUnload"`
	Function             func(f *Function, m Module, name string) error                                                                                 `c:"cuModuleGetFunction"`
	SetFunctionAttribute func(f Function, attribute, value int32) error                                                                                 `c:"cuFuncSetAttribute"`
	LaunchKernel         func(f Function, gridX, gridY, gridZ, blockX, blockY, blockZ, shared uint32, s Stream, args **Ptr, extra unsafe.Pointer) error `c:"cuLaunchKernel"`
}

// LoadDriver loads the driver's library. It does not initialise it.
func LoadDriver() (*Driver, error) {
	d := new(Driver)
	lib := library{
		name:    "the NVIDIA driver's library",
		files:   []string{"libcuda.so.1"},
		install: "install NVIDIA's driver, version 525 or later (in Docker, run with `--gpus all`)",
	}
	return d, lib.load(d, func(status int32) string {
		var text *byte
		d.ErrorString(status, &text)
		return unix.BytePtrToString(text)
	})
}
