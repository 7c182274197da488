// Shared by all generated kernels. It needs no headers. Arithmetic is float32, whatever the storage.
#define FN __device__ __forceinline__

typedef unsigned short bf16;

template <class T, int N> struct alignas(sizeof(T) * N) Pack { T at[N]; };
template <int N> struct Floats { float at[N]; };

// A Chunk is eight bfloat16 numbers: a row of one of the 8x8 matrices that tensor cores work on.
typedef Pack<bf16, 8> Chunk;

// All the PTX is here. The emulator has a twin of each function.
#ifdef __CUDACC__
FN bf16 narrow(float f) {
  bf16 h;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(h) : "f"(f));
  return h;
}

// narrowPair puts low in the word's first two bytes.
FN unsigned narrowPair(float low, float high) {
  unsigned word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// storeWords writes 1, 2 or 4 words to global memory, if live. With an if statement instead, the compiler would move
// the loads that they depend on into the branch, and so wait for each in turn.
template <int N> FN void storeWords(void *to, const unsigned *w, bool live) {
#define STORE_IF(store) "{ .reg .pred live; setp.ne.s32 live, %1, 0; @live st.global." store "; }" :: "l"(__cvta_generic_to_global(to)), "r"((int)live)
  if (N == 1) asm volatile(STORE_IF("b32 [%0], %2"), "r"(w[0]));
  if (N == 2) asm volatile(STORE_IF("v2.b32 [%0], {%2, %3}"), "r"(w[0]), "r"(w[1]));
  if (N == 4) asm volatile(STORE_IF("v4.b32 [%0], {%2, %3, %4, %5}"), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]));
}

// sharedMemory is the block's Launch.Shared bytes.
FN void *sharedMemory() {
  extern __shared__ Chunk dynamicShared[];
  return dynamicShared;
}

FN unsigned sharedAddress(const void *p) { return (unsigned)__cvta_generic_to_shared(p); }

// copyAsync starts to fill 16 bytes of shared memory, with zeros unless inside. They are there for this thread after
// awaitCopies, and for the others after a barrier that follows it.
FN void copyAsync(void *to, const void *from, bool inside) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :: "r"(sharedAddress(to)), "l"(__cvta_generic_to_global(from)), "r"(inside ? 16 : 0) : "memory");
}

FN void awaitCopies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// In loadTiles, lane 8i+r of a warp names row r of matrix i in shared memory. Lane 4g+q gets elements 2q and 2q+1 of
// each matrix's row g, or, transposed, of its column g.
FN void loadTiles(unsigned (&to)[4], const void *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(sharedAddress(row)) : "memory");
}

FN void loadTilesTransposed(unsigned (&to)[4], const void *row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(sharedAddress(row)) : "memory");
}

// With mma a warp adds A [16, 16] times B [16, 8] to C [16, 8]. Lane 4g+q holds, for e = 0 and 1,
// A[g + i%2*8, 2q+e + i/2*8] in a[i], B[2q+e, g] in b0, B[2q+e + 8, g] in b1, and C[g + 8h, 2q+e] in c[2h+e].
FN void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
#endif

FN float get(float f) { return f; }
FN float get(bf16 h) { return __uint_as_float((unsigned)h << 16); }
FN void put(float &to, float f) { to = f; }
FN void put(bf16 &to, float f) { to = narrow(f); }

// load reads N neighbours with one instruction, or gives zeros if they lie in a convolution's padding.
template <int N, class T> FN Floats<N> load(const T *p, bool inside = true) {
  Pack<T, N> pack = {};
  if (inside) pack = *(const Pack<T, N> *)p;
  Floats<N> v;
#pragma unroll
  for (int i = 0; i < N; i++) v.at[i] = get(pack.at[i]);
  return v;
}

template <int N, class T> FN void store(T *p, Floats<N> v) {
  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < N; i++) put(pack.at[i], v.at[i]);
  *(Pack<T, N> *)p = pack;
}

// The primitives, by the names of graph.Fn.
FN float fn_abs(float a) { return fabsf(a); }
FN float fn_sqrt(float a) { return sqrtf(a); }
FN float fn_exp(float a) { return expf(a); }
FN float fn_log(float a) { return logf(a); }
FN float fn_tanh(float a) { return tanhf(a); }
FN float fn_sigmoid(float a) { return __fdividef(1.f, 1.f + expf(-a)); }  // as exact as expf, and has no branch
FN float fn_cos(float a) { return cosf(a); }
FN float fn_add(float a, float b) { return a + b; }
FN float fn_sub(float a, float b) { return a - b; }
FN float fn_mul(float a, float b) { return a * b; }
FN float fn_div(float a, float b) { return a / b; }
FN float fn_max(float a, float b) { return a > b || a != a ? a : b; }
FN float fn_min(float a, float b) { return a < b || a != a ? a : b; }
FN float fn_less(float a, float b) { return a < b ? 1.f : 0.f; }
FN float fn_select(float a, float b, float c) { return a != 0.f ? b : c; }
FN float fn_gate(float a, float b, float c) { return a > 0.f ? b : b * c; }
FN float fn_mix(float a, float b) {
  unsigned h = (unsigned)a * 0x9e3779b1u + (unsigned)b * 0x27d4eb2fu + 0x165667b1u;
  h = (h ^ h >> 16) * 0x85ebca6bu;
  h = (h ^ h >> 13) * 0xc2b2ae35u;
  return (float)((h ^ h >> 16) >> 8);
}
