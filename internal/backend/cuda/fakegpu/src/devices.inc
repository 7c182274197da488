// Devices, contexts and memory.
static std::mutex lock;
static std::vector<int> visible;
static thread_local long context;

static void uuid(unsigned char *id, int gpu) {
  for (int i = 0; i < 16; i++) id[i] = i ? i : 0xa0 + gpu;
}

// find returns the GPU that an index or a unique prefix of a UUID names, or -1.
static int find(const std::string &entry, int count) {
  if (entry.rfind("GPU-", 0) != 0) {
    char *end;
    long index = strtol(entry.c_str(), &end, 10);
    return end != entry.c_str() && index >= 0 && index < count ? index : -1;
  }
  int found = -1, matches = 0;
  for (int gpu = 0; gpu < count; gpu++) {
    char name[64];
    snprintf(name, sizeof name, "GPU-%02x010203-0405-0607-0809-0a0b0c0d0e0f", 0xa0 + gpu);
    if (!strncmp(name, entry.c_str(), entry.size())) found = gpu, matches++;
  }
  return matches == 1 ? found : -1;
}

// As in the real driver, the list ends at its first bad entry, and a repeated entry is an error.
API cuInit(unsigned) {
  std::lock_guard<std::mutex> hold(lock);
  int count = setting("FAKEGPU_COUNT", 1);
  const char *list = getenv("CUDA_VISIBLE_DEVICES");
  std::vector<int> gpus;
  for (int gpu = 0; !list && gpu < count; gpu++) gpus.push_back(gpu);
  while (list && *list) {
    size_t n = strcspn(list, ",");
    int gpu = find(std::string(list, n), count);
    if (gpu < 0) break;
    for (int seen : gpus)
      if (seen == gpu) return 101;
    gpus.push_back(gpu);
    list += n + (list[n] == ',');
  }
  if (gpus != visible) visible = gpus;
  return gpus.empty() ? 100 : 0;
}

API cuGetErrorString(int status, const char **text) {
  *text = status == 2     ? "out of memory"
          : status == 100 ? "no CUDA-capable device is detected"
          : status == 101 ? "invalid device ordinal"
                          : "invalid argument";
  return 0;
}
API cuDriverGetVersion(int *version) { return *version = 12040, 0; }
API cuDeviceGetCount(int *count) { return *count = visible.size(), 0; }
API cuDeviceGet(int *device, int i) { return *device = i, size_t(i) < visible.size() ? 0 : 101; }
API cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Emulated GPU %d", visible[device]), 0; }
API cuDeviceGetUuid_v2(unsigned char *id, int device) { return uuid(id, visible[device]), 0; }
API cuDeviceGetAttribute(int *value, int attribute, int) {
  REQUIRE(attribute == 75 || attribute == 76);
  int capability = setting("FAKEGPU_CAPABILITY", 90);
  return *value = attribute == 75 ? capability / 10 : capability % 10, 0;
}
API cuDeviceTotalMem_v2(size_t *bytes, int) { return *bytes = setting("FAKEGPU_MEMORY", 16L << 30), 0; }
API cuDevicePrimaryCtxRetain(long *handle, int device) { return *handle = device + 1, 0; }
API cuCtxSetCurrent(long handle) { return context = handle, 0; }

static std::map<char *, size_t> allocations;
static size_t allocated;
static const size_t guard = 1 << 16;

static size_t roundUp(size_t n, size_t to) { return (n + to - 1) / to * to; }

API cuMemGetInfo_v2(size_t *free, size_t *total) {
  cuDeviceTotalMem_v2(total, 0);
  return *free = *total - allocated, 0;
}

// An allocation is full of NaNs, and ends within 256 bytes of a page that faults.
API cuMemAlloc_v2(char **p, size_t bytes) {
  REQUIRE(context && bytes > 0);
  std::lock_guard<std::mutex> hold(lock);
  size_t free, total, size = roundUp(bytes, 256), span = roundUp(size, guard);
  cuMemGetInfo_v2(&free, &total);
  if (size > free) return 2;
  char *base = (char *)mmap(0, span + guard, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  mprotect(base + span, guard, PROT_NONE);
  *p = base + span - size;
  if (!dry()) memset(*p, 0xff, size);
  allocated += allocations[*p] = size;
  return 0;
}

// Freed addresses are never reused, so a stale pointer faults.
API cuMemFree_v2(char *p) {
  std::lock_guard<std::mutex> hold(lock);
  REQUIRE(context && allocations.count(p));
  size_t size = allocations[p], span = roundUp(size, guard);
  mmap(p + size - span, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  allocated -= size;
  allocations.erase(p);
  return 0;
}
API cuMemAllocHost_v2(void **p, size_t bytes) { return *p = malloc(bytes), 0; }
API cuMemFreeHost(void *p) { return free(p), 0; }
