package nv

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unsafe"
)

var constants = map[string]struct {
	value int
	name  string
}{
	"ErrOutOfMemory":           {ErrOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
	"ErrNoDevice":              {ErrNoDevice, "CUDA_ERROR_NO_DEVICE"},
	"ErrInvalidDevice":         {ErrInvalidDevice, "CUDA_ERROR_INVALID_DEVICE"},
	"ErrNotReady":              {ErrNotReady, "CUDA_ERROR_NOT_READY"},
	"FunctionMaxDynamicShared": {FunctionMaxDynamicShared, "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"},
	"AttributeMajor":           {AttributeMajor, "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR"},
	"AttributeMinor":           {AttributeMinor, "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR"},
	"StreamNonBlocking":        {StreamNonBlocking, "CU_STREAM_NON_BLOCKING"},
	"EventDisableTiming":       {EventDisableTiming, "CU_EVENT_DISABLE_TIMING"},
	"CaptureRelaxed":           {CaptureRelaxed, "CU_STREAM_CAPTURE_MODE_RELAXED"},
	"RecordInGraph":            {RecordInGraph, "CU_EVENT_RECORD_EXTERNAL"},
	"BlasFloat32":              {BlasFloat32, "CUDA_R_32F"},
	"BlasBFloat16":             {BlasBFloat16, "CUDA_R_16BF"},
	"BlasPlain":                {BlasPlain, "CUBLAS_OP_N"},
	"BlasTransposed":           {BlasTransposed, "CUBLAS_OP_T"},
	"BlasCompute32":            {BlasCompute32, "CUBLAS_COMPUTE_32F"},
	"BlasAlgoDefault":          {BlasAlgoDefault, "CUBLAS_GEMM_DEFAULT"},
	"BlasExactReduction":       {BlasExactReduction, "CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION"},
	"DNNFloat32":               {DNNFloat32, "CUDNN_DATA_FLOAT"},
	"DNNBFloat16":              {DNNBFloat16, "CUDNN_DATA_BFLOAT16"},
	"DNNChannelsLast":          {DNNChannelsLast, "CUDNN_TENSOR_NHWC"},
	"DNNCrossCorrelation":      {DNNCrossCorrelation, "CUDNN_CROSS_CORRELATION"},
	"DNNDeterministic":         {DNNDeterministic, "CUDNN_DETERMINISTIC"},
	"DNNErrNotSupported":       {DNNErrNotSupported, "CUDNN_STATUS_NOT_SUPPORTED"},
	"DNNErrBadLayout":          {DNNErrBadLayout, "CUDNN_STATUS_NOT_SUPPORTED_LAYOUT"},
	"DNNErrBadPadding":         {DNNErrBadPadding, "CUDNN_STATUS_NOT_SUPPORTED_PADDING"},
	"DNNLastDirect":            {DNNLastDirect, "(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM * CUDNN_CONVOLUTION_BWD_DATA_ALGO_1 * CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1)"},
	"DNNTensorMath":            {DNNTensorMath, "CUDNN_TENSOR_OP_MATH"},
	"DNNFMAMath":               {DNNFMAMath, "CUDNN_FMA_MATH"},
	"FFTRealToComplex":         {FFTRealToComplex, "CUFFT_R2C"},
	"FFTComplexToReal":         {FFTComplexToReal, "CUFFT_C2R"},
	"NCCLFloat32":              {NCCLFloat32, "ncclFloat32"},
	"NCCLSum":                  {NCCLSum, "ncclSum"},
}

// A C function matches if its result and each argument have the Go type's size and, for a typed pointer, the size of
// what it points to.
const checker = `
#include <cstddef>
#include <type_traits>
#include <cuda.h>
#include <nvrtc.h>
#include <cudnn.h>
#include <cufft.h>
#include <nccl.h>
#undef __cplusplus // hides the C++ overloads of the products
#include <cublas_v2.h>
template <int Size, int Target> struct Go {
  template <class T> static constexpr bool is() {
    using P = std::remove_pointer_t<T>;
    if constexpr (Target == 0 || std::is_void_v<P>) return sizeof(T) == Size && !std::is_floating_point_v<T>;
    else return std::is_pointer_v<T> && sizeof(P) == Target;
  }
};
template <class Result, class... Args> struct Func {
  template <class R, class... A, std::enable_if_t<sizeof...(A) == sizeof...(Args), int> = 0,
            std::enable_if_t<Result::template is<R>() && (Args::template is<A>() && ...), int> = 0>
  static constexpr bool is(R (*)(A...)) { return true; }
};
`

func cType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Interface:
		return "Go<4,0>"
	case reflect.String:
		return "Go<8,1>"
	case reflect.Pointer:
		return fmt.Sprintf("Go<8,%d>", t.Elem().Size())
	}
	return fmt.Sprintf("Go<%d,0>", t.Size())
}

func assertions() string {
	var b strings.Builder
	for _, api := range []any{Driver{}, NVRTC{}, Blas{}, DNN{}, FFT{}, NCCL{}} {
		for field := range reflect.TypeOf(api).Fields() {
			types := []string{cType(field.Type.Out(0))}
			for in := range field.Type.Ins() {
				types = append(types, cType(in))
			}
			fmt.Fprintf(&b, "static_assert(Func<%s>::is(%s));\n", strings.Join(types, ","), field.Tag.Get("c"))
		}
	}
	for _, c := range constants {
		fmt.Fprintf(&b, "static_assert(%s == %d);\n", c.name, c.value)
	}
	var a DNNAlgorithm
	for _, kind := range []string{"Fwd", "BwdData", "BwdFilter"} {
		for name, offset := range map[string]uintptr{
			"algo": unsafe.Offsetof(a.Algo), "status": unsafe.Offsetof(a.Status), "memory": unsafe.Offsetof(a.Memory),
			"determinism": unsafe.Offsetof(a.Determinism), "mathType": unsafe.Offsetof(a.Math),
		} {
			fmt.Fprintf(&b, "static_assert(offsetof(cudnnConvolution%sAlgoPerf_t, %s) == %d);\n", kind, name, offset)
		}
	}
	return b.String()
}

func TestBindingsMatchHeaders(t *testing.T) {
	prefix := os.Getenv("SYRINX_TEST_CUDA")
	if prefix == "" {
		t.Skip("SYRINX_TEST_CUDA does not name a CUDA toolkit; see docs/gpu.md")
	}
	args := []string{"-std=c++17", "-fsyntax-only", "-w", "-xc++", "-", "-I", filepath.Join(prefix, "include")}
	targets, _ := filepath.Glob(filepath.Join(prefix, "targets", "*", "include"))
	for _, folder := range targets {
		args = append(args, "-I", folder)
	}
	cmd := exec.Command("g++", args...)
	cmd.Stdin = strings.NewReader(checker + assertions())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestEveryConstantIsChecked(t *testing.T) {
	for _, name := range []string{"driver.go", "cublas.go", "cudnn.go", "cufft.go", "nccl.go"} {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && spec.Names[0].IsExported() && constants[spec.Names[0].Name].name == "" {
				t.Errorf("%s: add %s to the table of constants", name, spec.Names[0])
			}
		}
	}
}
