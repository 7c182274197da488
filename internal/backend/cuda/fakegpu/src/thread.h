// What a running kernel and the stand-in driver share.
struct Index { unsigned x, y, z; };

// A Stop is where a thread waits for others: for those of its block at the first two, else for those of its warp.
enum Stop { End, Barrier, Shuffle, LoadTiles, LoadTilesTransposed, Multiply };

// A lane's part in an instruction that a whole warp executes.
struct Operands {
  float *values;
  unsigned *words;
  const void *row;
  unsigned mask;
};

struct Thread {
  Index thread, block;
  void *shared;
  void (*stop)(Stop, Operands);
  void (*copyAsync)(void *to, const void *from, bool inside);
  void (*awaitCopies)();
  void (*touch)(const void *address, unsigned long bytes, bool writes);
};

struct Kernel {
  void (*call)(void **args);
  int args;
  bool cooperates;  // has a Stop other than its end, so needs fibers
  Thread **current;
  unsigned maxShared = 48 << 10;
};
