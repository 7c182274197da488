// NVRTC, modules and launches. A module's image is the path of a library that g++ built from its source.
#include "races.inc"
#include "blocks.inc"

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
    bool cooperates = false;
    for (const char *word : {"__syncthreads", "__shfl", "mma("}) cooperates |= text.find(word) != text.npos;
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
                        "-fsanitize-undefined-trap-on-error", findingRaces() ? "-fsanitize=thread" : "-fno-sanitize=thread",
                        "--param=tsan-instrument-func-entry-exit=0", "-include", header.c_str(), "-xc++", source.c_str(),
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

API cuFuncSetAttribute(Kernel *k, int attribute, int value) {
  REQUIRE(attribute == 8 && value >= 0 && size_t(value) <= sizeof sharedBytes);
  return k->maxShared = dry() ? sizeof sharedBytes : value, 0;  // dry kernels are all one
}

API cuLaunchKernel(Kernel *k, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, Stream *s, void ***params, void *extra) {
  REQUIRE(gx && gy && gz && gx < 1u << 31 && gy <= 65535 && gz <= 65535 && k->args * 8 <= 4096);
  REQUIRE(bx && bx <= 1024 && by == 1 && bz == 1 && shared <= k->maxShared && !extra);
  REQUIRE(!(k->cooperates || shared) || bx % 32 == 0);
  std::vector<void *> args;
  for (int i = 0; i < k->args; i++) args.push_back(*params[i]);
  return enqueue(s, [=]() mutable {
    std::lock_guard<std::mutex> hold(lock);
    *k->current = &running;
    running = {{}, {}, sharedBytes, stop, copyAsync, awaitCopies, touch};
    sharedSize = shared, interval = 0;
    pages.clear();
    task = [&] { k->call(args.data()); };
    for (size_t b = size_t(gx) * gy * gz; b--;) {
      running.block = {unsigned(b % gx), unsigned(b / gx % gy), unsigned(b / gx / gy)};
      runBlock(bx, k->cooperates || shared, b % 2);
    }
  });
}
