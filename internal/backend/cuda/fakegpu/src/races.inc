// Threads take turns here, so a race may give the right answer. This finds it by who touched what: within a launch, two
// threads may share an element that one of them writes only if they are in one block and a barrier lies between.
static bool findingRaces() { return setting("FAKEGPU_RACES", 0); }

static void insist(bool rule, const char *otherwise) {
  if (!rule) fprintf(stderr, "fakegpu: %s\n", otherwise), abort();
}

alignas(16) static char sharedBytes[99 << 10];  // the most that every supported GPU gives a block
static size_t sharedSize;
static Thread running;

// An interval is a block's time from one barrier to the next. They are numbered from 1 through a launch.
static unsigned interval, blockStart;

struct Visit { unsigned interval, thread; };
struct Element { Visit read, write; };  // of two bytes

static const size_t pageBytes = 256;  // which divides all allocations
static std::unordered_map<size_t, std::vector<Element>> pages;

static bool onDevice(const char *p) {
  auto after = allocations.upper_bound((char *)p);
  return after != allocations.begin() && p < std::prev(after)->first + std::prev(after)->second;
}

static void visit(Element &e, bool shared, bool writes) {
  const unsigned several = ~0u, thread = running.thread.x;
  auto otherBlock = [&](Visit v) { return !shared && v.interval && v.interval < blockStart; };
  auto otherThread = [&](Visit v) { return v.interval == interval && v.thread != thread; };
  insist(!otherBlock(e.write) && !(writes && otherBlock(e.read)), "a block writes what another of its launch uses");
  insist(!otherThread(e.write) && !(writes && otherThread(e.read)), "a thread writes what another uses, with no barrier between");
  if (writes) e.write = {interval, thread};
  else if (!otherBlock(e.read)) e.read = {interval, otherThread(e.read) ? several : thread};
}

// touch hears of every access that a kernel makes, even to its own variables.
static void touch(const void *address, size_t bytes, bool writes) {
  const char *p = (const char *)address;
  bool shared = p >= sharedBytes && p < sharedBytes + sizeof sharedBytes;
  if (!shared && !onDevice(p)) return;
  insist(!shared || p + bytes <= sharedBytes + sharedSize, "an access lies beyond the block's shared memory");
  std::vector<Element> &page = pages[size_t(p) / pageBytes];
  page.resize(pageBytes / 2);
  for (size_t at = size_t(p); at < size_t(p) + bytes; at += 2) visit(page.at(at % pageBytes / 2), shared, writes);
}
