
// Convolutions on tensor cores. The class parameters hold constants, which the Go files named conv*.go explain.

// take removes and returns the lowest digit of a number in a mixed radix.
FN int take(unsigned &number, unsigned radix) {
  unsigned digit = number % radix;
  number /= radix;
  return digit;
}

template <int N> FN Floats<N> repeat(float value) {
  Floats<N> v;
#pragma unroll
  for (int i = 0; i < N; i++) v.at[i] = value;
  return v;
}

template <int N, class T> FN void storeIf(bool live, T *p, Floats<N> v) {
  constexpr int Words = N * sizeof(T) / 4, Width = Words < 4 ? Words : 4;
  unsigned words[Words];
#pragma unroll
  for (int i = 0; i < Words; i++) words[i] = Words < N ? narrowPair(v.at[2 * i % N], v.at[(2 * i + 1) % N]) : __float_as_uint(v.at[i]);
#pragma unroll
  for (int i = 0; i < Words; i += Width) storeWords<Width>((unsigned *)p + i, words + i, live);
}

template <class W, int Threads> FN void copyWindow(Chunk *to, const bf16 *from, int firstRow) {
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < W::Strips * W::Span * W::Width; i += Threads) {
    unsigned row = i;
    int chunk = take(row, W::Width), strip = take(row, W::Strips);
    int at = (firstRow + (int)row) * W::Stride + strip * W::StripStep - W::Padding;
    bool inside = (unsigned)at < W::Length;
    copyAsync(to + strip * W::StripPitch + row * W::Pitch + chunk, from + (inside ? at * W::Channels + chunk * 8 : 0), inside);
  }
}

// spreadTaps gives each row a chunk for every eight taps of a thin operand, and then one of what rounding took away.
template <class W, int Threads, class T> FN void spreadTaps(Chunk *to, const T *from, int firstRow) {
#pragma unroll 2
  for (unsigned i = threadIdx.x; i < W::Span * W::Width / 2; i += Threads) {
    unsigned pair = i;
    int row = take(pair, W::Span);
    Pack<unsigned, 4> rounded, rest;
#pragma unroll
    for (int j = 0; j < 4; j++) {
      auto sample = [&](int tap) {
        int at = (firstRow + row) * W::Stride + tap * W::Dilation - W::Padding;
        return load<1>(from + at, tap < W::ThinTaps && (unsigned)at < W::Length).at[0];
      };
      float low = sample(8 * pair + 2 * j), high = sample(8 * pair + 2 * j + 1);
      unsigned word = rounded.at[j] = narrowPair(low, high);
      rest.at[j] = narrowPair(low - __uint_as_float(word << 16), high - __uint_as_float(word & 0xffff0000));
    }
    Pack<unsigned, 4> *chunks = (Pack<unsigned, 4> *)to + row * W::Pitch + 2 * pair;
    chunks[0] = rounded, chunks[1] = rest;
  }
}

// stageWindow starts to bring in what the rows from firstRow on need of an item. from is at the first channel wanted.
template <class W, int Threads, class T> FN void stageWindow(Chunk *to, const T *from, int item, int firstRow) {
  from += item * (W::Length * W::Channels);
  if constexpr (W::ThinTaps > 0) spreadTaps<W, Threads>(to, from, firstRow);
  else copyWindow<W, Threads>(to, from, firstRow);
}

// findUnit returns where in a window the first row's unit is. Those past the end repeat the last, so they are finite.
template <class W> FN int findUnit(unsigned unit) {
  if (unit >= W::Units) unit = W::Units - 1;
  int chunk = take(unit, W::Chunks);
  unit *= W::Reach;
  int strip = take(unit, W::Strips);
  return strip * W::StripPitch + unit * W::Pitch + chunk;
}

// packWeights writes [group, piece, step, lane, tile in the piece, b0 and b1]: what each lane gives to mma. Within a
// run of tiles it deals out the columns so that a lane's sums are neighbours.
template <class P, class T> FN void packWeights(unsigned block, const T *weights, bf16 *packed) {
  unsigned at = block * P::Threads + threadIdx.x, group = at;
  int q = take(group, 4), g = take(group, 8), step = take(group, P::Steps), piece = take(group, P::Tiles / P::Piece);
  if (group >= P::Groups) return;
  Floats<4 * P::Piece> values;
#pragma unroll
  for (int j = 0; j < 4 * P::Piece; j++) {
    int tile = piece * P::Piece + j / 4, unit = 2 * step + j / 2 % 2;
    int column = tile / P::Run * P::Run * 8 + g / 2 * 2 * P::Run + tile % P::Run * 2 + g % 2;
    int tap = unit / P::Chunks, in = unit % P::Chunks * 8 + 2 * q + j % 2, out = column;
    if (P::Thin) tap = 8 * step + in % 8, in = 0;
    if (P::Transposed) {
      out = in, in = column % (P::Merged * P::In);
      tap = (P::Units / P::Chunks - 1 - tap) * P::Phases + column / (P::Merged * P::In);
    }
    bool inside = unit < P::Units && tap < P::Taps && in / P::In == out / P::Out;
    int from = ((int)group * P::Merged * P::Out + out) * P::OutStride + in % P::In * P::InStride + tap * P::TapStride;
    values.at[j] = inside ? get(weights[from]) : 0.f;
  }
  store(packed + at * 4 * P::Piece, values);
}

// convolve calls finish(row, channel, live, sums) for each run of a result's channels, where rows count through all
// items. Unless live, the place is valid but not this thread's. With two Parts, sums[1] is from the second half.
template <class P, class X, class T, class Finish> FN void convolve(const T *x, const bf16 *packed, Finish finish) {
  constexpr int Pieces = P::N / P::Piece, PartTiles = P::N / P::Parts;
  unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, item = blockIdx.x;
  int slice = take(item, P::Tiles / P::N / P::WarpsN) * P::WarpsN;
  slice += take(warp, P::WarpsN);
  int firstGroup = take(item, P::Groups / P::WarpsG) * P::WarpsG, group = take(warp, P::WarpsG);
  int firstRow = take(item, P::RowBlocks) * P::WarpsM * P::M * 16, row = warp * P::M * 16;
  Chunk *window = (Chunk *)sharedMemory();
  stageWindow<X, P::Threads>(window, x + firstGroup * X::Chunks * 8, item, firstRow);
  window += (row + lane % 16) * X::Pitch + group * X::Chunks;
  group += firstGroup, row += firstRow;

  // The weights go from the cache straight to registers, some steps ahead of their use.
  typedef Pack<unsigned, 2 * P::Piece> Piece;
  const Piece *weights = (const Piece *)packed + (group * P::Tiles + slice * PartTiles) / P::Piece * P::Steps * 32 + lane;
  Piece b[P::Ahead][Pieces];
  auto fetch = [&](int slot, int step) {
#pragma unroll
    for (int j = 0; j < P::N; j += P::Piece) {
      int tile = j / PartTiles * (P::Tiles / P::Parts) + j % PartTiles;
      b[slot][j / P::Piece] = weights[(tile / P::Piece * P::Steps + step) * 32];
    }
  };
  float sums[P::M][P::N][4] = {};
  auto multiply = [&](int slot, int step) {
    const Chunk *rows = window + findUnit<X>(2 * step + lane / 16);
#pragma unroll
    for (int m = 0; m < P::M; m++) {
      unsigned a[4];
      loadTiles(a, rows + m * 16 * X::Pitch);
#pragma unroll
      for (int j = 0; j < P::N; j++) {
        const unsigned *pair = b[slot][j / P::Piece].at + j % P::Piece * 2;
        mma(sums[m][j], a, pair[0], pair[1]);
      }
    }
  };
#pragma unroll
  for (int slot = 0; slot < P::Ahead; slot++) fetch(slot, slot);
  awaitCopies();
  __syncthreads();
  constexpr int Looped = (P::Steps / P::Ahead - 1) * P::Ahead;
#pragma unroll 1
  for (int step = 0; step < Looped; step += P::Ahead) {
#pragma unroll
    for (int slot = 0; slot < P::Ahead; slot++) multiply(slot, step + slot), fetch(slot, step + slot + P::Ahead);
  }
#pragma unroll
  for (int step = Looped; step < P::Steps; step++) {
    multiply(step % P::Ahead, step);
    if (step + P::Ahead < P::Steps) fetch(step % P::Ahead, step + P::Ahead);
  }

  constexpr int Channels = P::Tiles * 8 / P::Phases;
#pragma unroll
  for (int half = 0; half < 2 * P::M; half++) {
#pragma unroll
    for (int first = 0; first < PartTiles; first += P::Run) {
      unsigned phase = (slice * PartTiles + first) * 8 + lane % 4 * 2 * P::Run;
      int channel = group * Channels + take(phase, Channels);
      int at = (row + half * 8 + (int)lane / 4) * P::Phases + (int)phase - P::Shift;
      bool live = (unsigned)at < P::Length;
      Floats<2 * P::Run> run[P::Parts];
#pragma unroll
      for (int j = 0; j < P::Parts * 2 * P::Run; j++) {
        int part = j / (2 * P::Run), e = j % (2 * P::Run);
        run[part].at[e] = sums[half / 2][part * PartTiles + first + e / 2][half % 2 * 2 + e % 2];
      }
      finish(item * P::Length + (live ? at : 0), channel, live, run);
    }
  }
}

// correlate sums x's units times y's channels over every Splits-th block of rows, into the weights' layout. It copies
// the next rows while it multiplies. With Bias it also sums y itself.
template <class P, class X, class Y, class T, class W, class B>
FN void correlate(const T *x, const bf16 *y, W *weights, B *bias) {
  unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, block = blockIdx.x;
  int firstTile = take(block, P::Tiles / P::N / P::WarpsN) * P::WarpsN * P::N, tile = take(warp, P::WarpsN) * P::N;
  int pair = take(block, P::UnitBlocks) * P::WarpsM;
  pair = (pair + take(warp, P::WarpsM)) * P::M;
  int firstGroup = block * P::WarpsG, group = warp;
  auto stage = [&](Chunk *to, unsigned item) {
    int row = take(item, P::RowBlocks) * Y::Span;
    stageWindow<Y, P::Threads>(to + X::Size, y + (firstGroup * P::Tiles + firstTile) * 8, item, row);
    stageWindow<X, P::Threads>(to, x + firstGroup * X::Chunks * 8, item, row);
  };
  Chunk *shared = (Chunk *)sharedMemory();
  stage(shared, blockIdx.y);

  int xAt[P::M], yAt = X::Size + lane % 16 * Y::Pitch + group * P::Tiles + tile;
#pragma unroll
  for (int m = 0; m < P::M; m++) xAt[m] = findUnit<X>(2 * (pair + m) + lane / 8 % 2) + (lane % 8 + lane / 16 * 8) * X::Pitch + group * X::Chunks;
  const unsigned ones[4] = {0x3f803f80, 0x3f803f80, 0x3f803f80, 0x3f803f80};
  float sums[P::M][P::N][4] = {}, totals[P::N][4] = {};
  int side = 0;
#pragma unroll 1
  for (unsigned turn = blockIdx.y; turn < P::Turns; turn += P::Splits, side = X::Size + Y::Size - side) {
    awaitCopies();
    __syncthreads();
    if (turn + P::Splits < P::Turns) stage(shared + (X::Size + Y::Size - side), turn + P::Splits);
#pragma unroll 4
    for (int row = 0; row < Y::Span; row += 16) {
      unsigned a[4], b[(P::N + 1) / 2][4];
#pragma unroll
      for (int j = 0; j < P::N; j += 2) loadTilesTransposed(b[j / 2], shared + side + yAt + row * Y::Pitch + j + (j + 1 < P::N ? lane / 16 : 0));
      auto multiply = [&](float (&into)[P::N][4], const unsigned (&by)[4]) {
#pragma unroll
        for (int j = 0; j < P::N; j++) mma(into[j], by, b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
      };
#pragma unroll
      for (int m = 0; m < P::M; m++) loadTilesTransposed(a, shared + side + xAt[m] + row * X::Pitch), multiply(sums[m], a);
      if (P::Bias && pair == 0) multiply(totals, ones);
    }
  }

  constexpr int Columns = P::Groups * P::Tiles * 8;
  weights += blockIdx.y * (Columns * P::In * P::Taps);
#pragma unroll
  for (int j = 0; j < 2 * P::N; j++) {
    int out = (firstTile + tile + j / 2) * 8 + lane % 4 * 2 + j % 2, column = (firstGroup + group) * P::Tiles * 8 + out;
    if (P::Bias && pair == 0 && lane < 4) put(bias[blockIdx.y * Columns + column], totals[j / 2][j % 2]);
#pragma unroll
    for (int half = 0; half < 2 * P::M; half += P::Thin ? 2 : 1) {
      unsigned tap = 2 * pair + half;
      int in = take(tap, X::Chunks) * 8 + lane / 4;
      const float *four = sums[half / 2][j / 2];
      float sum = four[half % 2 * 2 + j % 2];
      if (P::Thin) tap = 8 * (pair + half / 2) + lane / 4, in = 0, sum += four[2 + j % 2];
      if (tap < P::Taps && (P::Merged == 1 || in / P::In == out / P::Out))
        put(weights[column * P::OutStride + in % P::In * P::InStride + tap * P::TapStride], sum);
    }
  }
}
