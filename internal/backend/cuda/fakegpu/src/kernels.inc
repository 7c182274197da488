// NVRTC, modules and launches. A module's image is the path of a library that g++ built from its source.
static std::string newFile(const char *folder, const std::string &text) {
  std::string path = std::string(getenv(folder)) + "/XXXXXX";
  int fd = mkstemp(path.data());
  if (write(fd, text.data(), text.size()) < 0) perror(path.c_str());
  close(fd);
  return path;
}

// describe declares a Kernel for each __global__ function. A definition must end with "}" in the first column.
static std::string describe(const std::string &source) {
  std::string out;
  for (size_t at = 0; (at = source.find("__global__", at)) != source.npos;) {
    size_t name = source.find(") ", at) + 2, open = source.find('(', name), body = source.find('{', open);
    at = source.find("\n}", body);
    std::string id = source.substr(name, open - name), text = source.substr(body, at - body), list = "Argument{a[0]}";
    int args = 1;
    for (size_t i = open; i < body; i++)
      if (source[i] == ',') list += ",Argument{a[" + std::to_string(args++) + "]}";
    bool cooperates = text.find("__syncthreads") != text.npos || text.find("__shfl") != text.npos;
    out += "Kernel about_" + id + "{[](void **a) { " + id + "(" + list + "); }, " + std::to_string(args) + ", " +
           std::to_string(cooperates) + " != 0, &current};\n";
  }
  return out;
}

TEXT nvrtcGetErrorString(int) { return "g++ refused the source"; }
API nvrtcVersion(int *major, int *minor) { return *major = *minor = 0; }
API nvrtcGetNumSupportedArchs(int *count) { return *count = 1, 0; }
API nvrtcGetSupportedArchs(int *archs) { return *archs = 90, 0; }
API nvrtcCreateProgram(std::string **program, const char *source, const char *, int, void *, void *) {
  if (getenv("FAKEGPU_SOURCES")) newFile("FAKEGPU_SOURCES", source);
  *program = new std::string(getenv("FAKEGPU_DIR") + ("/" + std::to_string(std::hash<std::string>()(source))));
  return rename(newFile("FAKEGPU_DIR", source + describe(source)).c_str(), (*program)->c_str());
}
API nvrtcDestroyProgram(std::string **program) { return delete *program, 0; }
// Workers compile the same sources at the same time, so the first does it for all.
API nvrtcCompileProgram(std::string *program, int, char **) {
  std::string source = *program, header = std::string(getenv("FAKEGPU_DIR")) + "/src/kernel.h";
  if (dry()) return 0;
  *program += ".so";
  int lock = open((source + ".lock").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
  while (flock(lock, LOCK_EX) && errno == EINTR) {}
  if (!access(program->c_str(), F_OK)) return close(lock);
  std::string output = newFile("FAKEGPU_DIR", "");
  const char *argv[] = {"g++", "-std=c++17", "-Og", "-pipe", "-shared", "-fPIC", "-nostdlib", "-Wl,-Bsymbolic",
                        "-fno-exceptions", "-fno-strict-aliasing", "-fsanitize=alignment,signed-integer-overflow",
                        "-fsanitize-undefined-trap-on-error", "-include", header.c_str(), "-xc++", source.c_str(),
                        "-lm", "-o", output.c_str(), nullptr};
  int pid, status;
  REQUIRE(!posix_spawnp(&pid, "g++", nullptr, nullptr, (char **)argv, environ));
  while (waitpid(pid, &status, 0) < 0) {}
  if (!status) rename(output.c_str(), program->c_str());
  return close(lock), status ? 6 : 0;
}
API nvrtcGetCUBINSize(std::string *program, size_t *size) { return *size = program->size() + 1, 0; }
API nvrtcGetCUBIN(std::string *program, char *out) { return strcpy(out, program->c_str()), 0; }
API nvrtcGetPTXSize(std::string *program, size_t *size) { return nvrtcGetCUBINSize(program, size); }
API nvrtcGetPTX(std::string *program, char *out) { return nvrtcGetCUBIN(program, out); }
API nvrtcGetProgramLogSize(std::string *program, size_t *size) { return nvrtcGetCUBINSize(program, size); }
API nvrtcGetProgramLog(std::string *program, char *out) { return nvrtcGetCUBIN(program, out); }

API cuModuleLoadData(void **module, const char *path) {
  REQUIRE(context);
  return dry() || (*module = dlopen(path, RTLD_NOW)) ? 0 : 200;
}
API cuModuleUnload(void *module) { return dry() ? 0 : dlclose(module); }
API cuModuleGetFunction(Kernel **kernel, void *module, const char *name) {
  static Kernel idle{};
  if (dry()) return *kernel = &idle, 0;
  return (*kernel = (Kernel *)dlsym(module, (std::string("about_") + name).c_str())) ? 0 : 500;
}

// One block runs at a time. Its threads are fibers, which take turns from one barrier to the next.
struct Fiber {
  jmp_buf at;
  bool made, done;
};
static Fiber fibers[1024];
static jmp_buf scheduler;
static Thread running;
static Work task;

static void yield() {
  if (!_setjmp(fibers[running.thread.x].at)) _longjmp(scheduler, 1);
}

static void serve() {
  for (;; yield()) task(), fibers[running.thread.x].done = true;
}

static void resume(Fiber &f) {
  if (_setjmp(scheduler)) return;
  if (f.made) _longjmp(f.at, 1);
  f.made = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {malloc(1 << 16), 0, 1 << 16};
  makecontext(&start, serve, 0);
  setcontext(&start);
}

static void runBlock(unsigned threads, bool cooperates) {
  unsigned &t = running.thread.x;
  if (!cooperates) {
    for (t = 0; t < threads; t++) task();
    return;
  }
  for (unsigned done = 0; done == 0;) {
    for (t = 0; t < threads; t++) fibers[t].done = false, resume(fibers[t]), done += fibers[t].done;
    if (done % threads) fputs("fakegpu: only some threads of a block reached a barrier\n", stderr), abort();
  }
}

API cuLaunchKernel(Kernel *k, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, Stream *s, void ***params, void *extra) {
  REQUIRE(gx && gy && gz && gx < 1u << 31 && gy <= 65535 && gz <= 65535 && k->args * 8 <= 4096);
  REQUIRE(bx && bx <= 1024 && by == 1 && bz == 1 && !shared && !extra);
  std::vector<void *> args;
  for (int i = 0; i < k->args; i++) args.push_back(*params[i]);
  return enqueue(s, [=]() mutable {
    std::lock_guard<std::mutex> hold(lock);
    *k->current = &running;
    running.grid = {gx, gy, gz};
    running.yield = yield;
    task = [&] { k->call(args.data()); };
    for (size_t b = size_t(gx) * gy * gz; b--;) {
      running.block = {unsigned(b % gx), unsigned(b / gx % gy), unsigned(b / gx / gy)};
      runBlock(bx, k->cooperates);
    }
  });
}
