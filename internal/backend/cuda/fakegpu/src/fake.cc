// A stand-in for NVIDIA's libraries, as one translation unit.
#include <dlfcn.h>
#include <fcntl.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "thread.h"

#define API extern "C" int
#define TEXT extern "C" const char *

// A broken rule is named on stderr and returned as "invalid value".
#define REQUIRE(rule) \
  if (!(rule)) return fprintf(stderr, "fakegpu: %s needs %s\n", __func__, #rule), 1

static long setting(const char *name, long otherwise) {
  const char *value = getenv(name);
  return value && *value ? atol(value) : otherwise;
}

static bool dry() { return getenv("FAKEGPU_DRY"); }

static bool aligned(const void *p, size_t bytes) { return size_t(p) % bytes == 0; }

#include "devices.inc"
#include "streams.inc"
#include "kernels.inc"
#include "math.inc"
#include "nccl.inc"
