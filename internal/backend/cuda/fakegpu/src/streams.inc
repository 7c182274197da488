// Streams, events and graphs. Work waits in its stream until the host does, so a missing synchronisation shows.
using Work = std::function<void()>;
using Nodes = std::set<int>;

struct Stream;
struct Graph {
  std::vector<Work> work;
  std::vector<Nodes> after;
  std::set<Stream *> streams;
};
struct Stream {
  std::vector<Work> queue;
  Graph *capture = nullptr;
  Nodes tail;
  bool stalled = false;
  size_t done = 0;

  void runUpTo(size_t end) {
    while (done < end) Work(std::move(queue[done++]))();
  }
};
struct Event {
  Graph *capture = nullptr;
  Nodes tail;
  Stream *stream = nullptr;
  size_t position = 0;
  std::chrono::steady_clock::duration time{};
};

static int submit(Stream *s, Work work) {
  REQUIRE(context && s);
  if (!s->capture) return s->queue.push_back(work), 0;
  s->capture->work.push_back(work);
  s->capture->after.push_back(s->tail);
  s->tail = {int(s->capture->work.size()) - 1};
  return 0;
}

// enqueue is submit for work that computes.
static int enqueue(Stream *s, Work work) { return submit(s, dry() ? Work([] {}) : work); }

API cuStreamCreateWithPriority(Stream **s, unsigned, int) { return *s = new Stream, 0; }
API cuStreamDestroy_v2(Stream *s) { return delete s, 0; }
API cuStreamQuery(Stream *s) {
  REQUIRE(context && !s->capture);
  if (s->stalled) return 600;
  return s->runUpTo(s->queue.size()), 0;
}
API cuStreamSynchronize(Stream *s) { return cuStreamQuery(s); }
API cuMemcpyHtoDAsync_v2(void *to, void *from, size_t n, Stream *s) { return submit(s, [=] { memcpy(to, from, n); }); }
API cuMemcpyDtoHAsync_v2(void *to, void *from, size_t n, Stream *s) { return submit(s, [=] { memcpy(to, from, n); }); }

API cuEventCreate(Event **e, unsigned) { return *e = new Event, 0; }
API cuEventDestroy_v2(Event *e) { return delete e, 0; }
API cuEventRecordWithFlags(Event *e, Stream *s, unsigned external) {
  REQUIRE(external == !!s->capture);
  return submit(s, [=] { e->time = std::chrono::steady_clock::now().time_since_epoch(); });
}
API cuEventElapsedTime(float *milliseconds, Event *start, Event *end) {
  REQUIRE(start->time.count() && start->time <= end->time);
  return *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count(), 0;
}
API cuEventRecord(Event *e, Stream *s) { return *e = {s->capture, s->tail, s, s->queue.size()}, 0; }
API cuStreamWaitEvent(Stream *s, Event *e, unsigned) {
  REQUIRE(e->stream);
  if (!e->capture && !s->capture) {
    s->stalled |= e->stream->stalled;
    return submit(s, [at = *e] { at.stream->runUpTo(at.position); });
  }
  REQUIRE(e->capture && (!s->capture || s->capture == e->capture));
  s->capture = e->capture;
  s->capture->streams.insert(s);
  s->tail.insert(e->tail.begin(), e->tail.end());
  return 0;
}

API cuStreamBeginCapture_v2(Stream *s, int) {
  REQUIRE(context && !s->capture);
  s->capture = new Graph{{}, {}, {s}};
  return 0;
}

API cuStreamEndCapture(Stream *s, Graph **graph) {
  REQUIRE(s->capture);
  Graph *g = *graph = s->capture;
  Nodes joined = s->tail;
  for (int i = g->work.size() - 1; i >= 0; i--)
    if (joined.count(i)) joined.insert(g->after[i].begin(), g->after[i].end());
  for (Stream *member : g->streams) member->capture = nullptr, member->tail = {};
  REQUIRE(joined.size() == g->work.size());
  return 0;
}

// Always takes the newest node that is ready, so a missing edge changes the result.
API cuGraphInstantiateWithFlags(std::vector<Work> **exec, Graph *g, unsigned long long) {
  std::vector<std::vector<int>> next(g->work.size());
  std::vector<int> waiting;
  Nodes ready;
  for (size_t i = 0; i < g->work.size(); i++) {
    for (int before : g->after[i]) next[before].push_back(i);
    waiting.push_back(g->after[i].size());
    if (!waiting[i]) ready.insert(i);
  }
  *exec = new std::vector<Work>;
  while (!ready.empty()) {
    int i = *ready.rbegin();
    ready.erase(i);
    (*exec)->push_back(g->work[i]);
    for (int later : next[i])
      if (!--waiting[later]) ready.insert(later);
  }
  return 0;
}
// As under drivers before 550, each node takes 64 KiB of the GPU's memory.
static std::map<void *, size_t> uploaded;
API cuGraphUpload(std::vector<Work> *exec, Stream *s) {
  REQUIRE(context && !s->capture);
  std::lock_guard<std::mutex> hold(lock);
  size_t free, total, size = exec->size() << 16;
  if (cuMemGetInfo_v2(&free, &total), size > free) return 2;
  return allocated += uploaded[exec] = size, 0;
}
API cuGraphLaunch(std::vector<Work> *exec, Stream *s) {
  return submit(s, [=] { for (auto &work : *exec) work(); });
}
API cuGraphDestroy(Graph *g) { return delete g, 0; }
API cuGraphExecDestroy(std::vector<Work> *exec) {
  std::lock_guard<std::mutex> hold(lock);
  allocated -= uploaded[exec];
  return uploaded.erase(exec), delete exec, 0;
}
