// NCCL, between threads or processes, through a mapped file that the unique id names.
struct UniqueId { char path[128]; };
static const size_t chunk = 1 << 16;

struct Shared {
  std::atomic<long> arrivals, aborted;
  char owner[8][128];
  size_t count[8];
  float slot[8][chunk];
};
struct Comm {
  Shared *shared;
  int size, rank;
  long meetings = 0;
  int status = 0;

  void meet() {
    shared->arrivals++, meetings++;
    for (int nap = 50; shared->arrivals < meetings * size && !shared->aborted; nap = std::min(2 * nap, 5000)) usleep(nap);
    if (shared->arrivals < meetings * size) status = 6;
  }
};

TEXT ncclGetErrorString(int status) { return status == 6 ? "remote process exited" : "invalid usage"; }
TEXT ncclGetLastError(Comm *) { return ""; }
API ncclGetUniqueId(UniqueId *id) {
  std::string path = newFile("FAKEGPU_DIR", "");
  REQUIRE(!truncate(path.c_str(), sizeof(Shared)));
  return strcpy(id->path, strrchr(path.c_str(), '/')), 0;
}

// Like NCCL, it refuses two ranks on one GPU unless they claim to be on different hosts.
API ncclCommInitRank(Comm **out, int size, UniqueId id, int rank) {
  int fd = open((std::string(getenv("FAKEGPU_DIR")) + id.path).c_str(), O_RDWR);
  REQUIRE(context && fd >= 0 && size <= 8);
  Shared *s = (Shared *)mmap(0, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  snprintf(s->owner[rank], 128, "%d %s", visible[context - 1], getenv("NCCL_HOSTID") ?: "");
  (*out = new Comm{s, size, rank})->meet();
  for (int other = 0; other < size; other++)
    if (other != rank && !strcmp(s->owner[other], s->owner[rank])) return 5;
  return 0;
}
API ncclCommAbort(Comm *c) { return c->shared->aborted = 1, 0; }
API ncclCommDestroy(Comm *c) { return ncclCommAbort(c); }
API ncclCommGetAsyncError(Comm *c, int *status) { return *status = c->status, 0; }

API ncclAllReduce(float *in, float *out, size_t count, int type, int op, Comm *c, Stream *stream) {
  REQUIRE(!stream->capture && type == 7 && op == 0 && (in == out || in + count <= out || out + count <= in));
  if (getenv("FAKEGPU_STALL")) return stream->stalled = true, 0;
  return submit(stream, [=] {
    Shared *s = c->shared;
    for (size_t at = 0; at < count && !c->status; at += chunk) {
      size_t n = std::min(chunk, count - at);
      memcpy(s->slot[c->rank], in + at, 4 * n);
      s->count[c->rank] = count;
      c->meet();
      if (s->count[0] != count && !c->status) c->status = 5;
      for (size_t i = 0; i < n; i++) {
        float sum = 0;
        for (int rank = 0; rank < c->size; rank++) sum += s->slot[rank][i];
        out[at + i] = sum;
      }
      c->meet();
    }
  });
}
