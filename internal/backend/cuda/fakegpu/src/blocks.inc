// One block runs at a time, and in it one warp, as far as the next barrier: so a missing barrier shows. Threads are
// fibers. Fresh shared memory holds NaNs, and so does the target of a copy that has not been waited for.
struct Copy { void *to; const void *from; };

struct Fiber {
  jmp_buf at;
  bool made;
  Stop stop;
  Operands operands;
  std::vector<Copy> copies;
};
static Fiber fibers[1024];
static jmp_buf scheduler;
static Work task;

static void checkChunk(const void *p) {
  insist(aligned(p, 16) && p >= sharedBytes && (const char *)p + 16 <= sharedBytes + sharedSize,
         "16 bytes of shared memory are misaligned or out of bounds");
}

static void copyAsync(void *to, const void *from, bool inside) {
  static const char zeros[16] = {};
  checkChunk(to);
  insist(aligned(from, 16), "the source of a copy is misaligned");
  fibers[running.thread.x].copies.push_back({memset(to, 0xff, 16), inside ? from : zeros});
}

static void awaitCopies() {
  std::vector<Copy> &copies = fibers[running.thread.x].copies;
  for (Copy c : copies) memcpy(c.to, c.from, 16);
  copies.clear();
}

static void shuffle(Fiber *warp) {
  float values[32];
  for (int lane = 0; lane < 32; lane++) values[lane] = *warp[lane].operands.values;
  for (int lane = 0; lane < 32; lane++) *warp[lane].operands.values = values[(lane ^ warp[lane].operands.mask) % 32];
}

// loadTiles is ldmatrix.x4. It is stricter than a GPU, on which a bank conflict only costs time.
static void loadTiles(Fiber *warp, bool transposed) {
  for (int matrix = 0; matrix < 4; matrix++) {
    const unsigned short *rows[8], *inBank[8] = {};
    for (int r = 0; r < 8; r++) {
      checkChunk(rows[r] = (const unsigned short *)warp[8 * matrix + r].operands.row);
      auto &other = inBank[size_t(rows[r]) / 16 % 8];
      insist(!other || other == rows[r], "two rows of a matrix lie in the same banks of shared memory");
      other = rows[r];
    }
    for (int lane = 0; lane < 32; lane++) {
      auto element = [&](int column) -> unsigned { return transposed ? rows[column][lane / 4] : rows[lane / 4][column]; };
      warp[lane].operands.words[matrix] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    }
  }
}

// multiplyTiles is mma.m16n8k16 for bfloat16, with elements numbered as in the PTX manual.
static void multiplyTiles(Fiber *warp) {
  float a[16][16], b[16][8];
  for (int lane = 0; lane < 32; lane++) {
    int group = lane / 4, pair = lane % 4 * 2;
    auto element = [&](int i) { return __builtin_bit_cast(float, warp[lane].operands.words[i / 2] >> i % 2 * 16 << 16); };
    for (int i = 0; i < 8; i++) a[group + (i & 2 ? 8 : 0)][pair + i % 2 + (i >= 4 ? 8 : 0)] = element(i);
    for (int i = 0; i < 4; i++) b[pair + i % 2 + (i >= 2 ? 8 : 0)][group] = element(8 + i);
  }
  for (int lane = 0; lane < 32; lane++)
    for (int i = 0; i < 4; i++) {
      float sum = 0, *row = a[lane / 4 + (i >= 2 ? 8 : 0)];
      for (int k = 0; k < 16; k++) sum += row[k] * b[k][lane % 4 * 2 + i % 2];
      warp[lane].operands.values[i] += sum;
    }
}

static void stop(Stop why, Operands operands) {
  Fiber &f = fibers[running.thread.x];
  insist(why != End || f.copies.empty(), "a thread ended with copies under way");
  f.stop = why, f.operands = operands;
  if (!_setjmp(f.at)) _longjmp(scheduler, 1);
}

static void serve() {
  for (;; stop(End, {})) task();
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

static Stop runWarp(unsigned first) {
  for (Fiber *warp = fibers + first;;) {
    for (unsigned lane = 0; lane < 32; lane++) {
      running.thread.x = first + lane;
      resume(warp[lane]);
      insist(warp[lane].stop == warp->stop, "only some threads of a warp reached a barrier or a warp's instruction");
    }
    switch (warp->stop) {
      case End: case Barrier: return warp->stop;
      case Shuffle: shuffle(warp); break;
      case Multiply: multiplyTiles(warp); break;
      default: loadTiles(warp, warp->stop == LoadTilesTransposed);
    }
  }
}

static void runBlock(unsigned threads, bool cooperates, bool backward) {
  blockStart = ++interval;
  if (!cooperates) {
    for (unsigned &t = running.thread.x = 0; t < threads; t++) task();
    return;
  }
  memset(sharedBytes, 0xff, sharedSize);
  for (unsigned ended = 0; ended == 0; interval++) {
    for (unsigned t = 0; t < threads; t += 32) ended += runWarp(backward ? threads - 32 - t : t) == End ? 32 : 0;
    insist(ended % threads == 0, "only some threads of a block reached a barrier");
  }
}
