// CUDA C++ for the host's compiler: included before each generated module.
#include "thread.h"

static Thread *current;
struct Argument { void *p; template <class T> operator T *() const { return (T *)p; } };

#define threadIdx current->thread
#define blockIdx current->block
#define __global__
#define __device__ static
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __syncthreads() current->stop(Barrier, {})

extern "C" {
float expf(float), logf(float), sqrtf(float), tanhf(float), cosf(float), floorf(float), fabsf(float);
}
static inline float __fdividef(float a, float b) { return a / b; }
static inline float __uint_as_float(unsigned u) { return __builtin_bit_cast(float, u); }
static inline unsigned __float_as_uint(float f) { return __builtin_bit_cast(unsigned, f); }

static inline float __shfl_xor_sync(unsigned, float value, unsigned mask) {
  return current->stop(Shuffle, {&value, 0, 0, mask}), value;
}

// Under -fsanitize=thread the compiler calls these before each access. They stand in for its own library.
#ifdef __SANITIZE_THREAD__
#define HOOK extern "C" __attribute__((no_sanitize_thread)) void
#define HOOKS(bytes) \
  HOOK __tsan_read##bytes(void *p) { current->touch(p, bytes, false); } \
  HOOK __tsan_write##bytes(void *p) { current->touch(p, bytes, true); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
HOOK __tsan_read_range(void *p, long bytes) { current->touch(p, bytes, false); }
HOOK __tsan_write_range(void *p, long bytes) { current->touch(p, bytes, true); }
HOOK __tsan_init() {}
#endif

// The functions that the prelude writes in PTX.
static inline unsigned short narrow(float f) {
  unsigned u = __float_as_uint(f);
  return f != f ? 0x7fff : (u + 0x7fff + (u >> 16 & 1)) >> 16;
}
static inline unsigned narrowPair(float low, float high) { return narrow(low) | unsigned(narrow(high)) << 16; }
template <int N> static void storeWords(void *to, const unsigned *words, bool live) {
  if ((unsigned long)to % (4 * N)) __builtin_trap();
  for (int i = 0; live && i < N; i++) ((unsigned *)to)[i] = words[i];
}
static inline void *sharedMemory() { return current->shared; }
static inline void copyAsync(void *to, const void *from, bool inside) { current->copyAsync(to, from, inside); }
static inline void awaitCopies() { current->awaitCopies(); }
static inline void loadTiles(unsigned (&to)[4], const void *row) { current->stop(LoadTiles, {0, to, row}); }
static inline void loadTilesTransposed(unsigned (&to)[4], const void *row) { current->stop(LoadTilesTransposed, {0, to, row}); }
static inline void mma(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  unsigned words[] = {a[0], a[1], a[2], a[3], b0, b1};
  current->stop(Multiply, {c, words});
}
