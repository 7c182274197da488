// cuBLAS, cuDNN and cuFFT, as plain loops behind the rules that their documentation states.
struct Array {
  void *p;
  bool half;
  float operator[](long i) const {
    return half ? __builtin_bit_cast(float, unsigned(((unsigned short *)p)[i]) << 16) : ((float *)p)[i];
  }
  void update(long i, float sum, float alpha, float beta) const {
    float f = alpha * sum + (beta ? beta * (*this)[i] : 0);
    unsigned u = __builtin_bit_cast(unsigned, f);
    if (half) ((unsigned short *)p)[i] = f != f ? 0x7fff : (u + 0x7fff + (u >> 16 & 1)) >> 16;
    else ((float *)p)[i] = f;
  }
};

struct Handle {
  Stream *stream = nullptr;
  void *workspace = nullptr;
};

TEXT cublasGetStatusString(int) { return "invalid value"; }
API cublasCreate_v2(Handle **h) { return *h = new Handle, !context; }
API cublasDestroy_v2(Handle *h) { return delete h, 0; }
API cublasSetMathMode(Handle *, int) { return 0; }
API cublasSetStream_v2(Handle *h, Stream *s) { return *h = {s}, 0; }
API cublasSetWorkspace_v2(Handle *h, void *p, size_t) { return h->workspace = p, !aligned(p, 256); }

API cublasGemmStridedBatchedEx(Handle *h, int opA, int opB, int m, int n, int k, float *alphaAt, void *pa, int typeA,
                               int lda, long strideA, void *pb, int typeB, int ldb, long strideB, float *betaAt,
                               void *pc, int typeC, int ldc, long strideC, int batch, int compute, int) {
  REQUIRE(h->workspace && compute == 68 && typeA == typeB && (typeC == typeA || typeC == 0));
  REQUIRE(m > 0 && n > 0 && k > 0 && lda >= (opA ? k : m) && ldb >= (opB ? n : k) && ldc >= m);
  REQUIRE(strideA >= 0 && strideB >= 0 && (batch == 1 || strideC > 0));
  Array a{pa, typeA == 14}, b{pb, typeB == 14}, c{pc, typeC == 14};
  long ai = opA ? lda : 1, al = opA ? 1 : lda, bl = opB ? ldb : 1, bj = opB ? 1 : ldb;
  return enqueue(h->stream, [=, alpha = *alphaAt, beta = *betaAt] {
    for (long z = 0; z < batch; z++)
      for (long j = 0; j < n; j++)
        for (long i = 0; i < m; i++) {
          double sum = 0;
          for (long l = 0; l < k; l++) sum += a[z * strideA + i * ai + l * al] * b[z * strideB + l * bl + j * bj];
          c.update(z * strideC + i + j * ldc, sum, alpha, beta);
        }
  });
}
API cublasGemmEx(Handle *h, int opA, int opB, int m, int n, int k, float *alpha, void *a, int typeA, int lda, void *b,
                 int typeB, int ldb, float *beta, void *c, int typeC, int ldc, int compute, int algo) {
  return cublasGemmStridedBatchedEx(h, opA, opB, m, n, k, alpha, a, typeA, lda, 0, b, typeB, ldb, 0, beta, c, typeC,
                                    ldc, 0, 1, compute, algo);
}

struct Tensor { int type, n, c, w; };  // channels last, height 1; a filter too
struct Conv { int pad, stride, dilation, math, groups; };
struct Algorithm {
  int algo, status;
  float time;
  size_t memory;
  int deterministic, math, reserved[3];
};
enum Kind { Forward, Data, Filter };
static const size_t convWorkspace = 1000;

TEXT cudnnGetErrorString(int) { return "CUDNN_STATUS_BAD_PARAM"; }
API cudnnCreate(Handle **h) { return cublasCreate_v2(h); }
API cudnnDestroy(Handle *h) { return delete h, 0; }
API cudnnSetStream(Handle *h, Stream *s) { return h->stream = s, 0; }
API cudnnCreateTensorDescriptor(Tensor **t) { return *t = new Tensor, 0; }
API cudnnCreateFilterDescriptor(Tensor **t) { return *t = new Tensor, 0; }
API cudnnCreateConvolutionDescriptor(Conv **c) { return *c = new Conv{}, 0; }
API cudnnDestroyTensorDescriptor(Tensor *t) { return delete t, 0; }
API cudnnDestroyFilterDescriptor(Tensor *t) { return delete t, 0; }
API cudnnDestroyConvolutionDescriptor(Conv *c) { return delete c, 0; }
API cudnnSetTensor4dDescriptor(Tensor *t, int format, int type, int n, int c, int h, int w) {
  REQUIRE(format == 1 && (type == 0 || type == 9) && n > 0 && c > 0 && h == 1 && w > 0);
  return *t = {type, n, c, w}, 0;
}
API cudnnSetFilter4dDescriptor(Tensor *t, int type, int format, int k, int c, int h, int w) {
  return cudnnSetTensor4dDescriptor(t, format, type, k, c, h, w);
}
API cudnnSetConvolution2dDescriptor(Conv *c, int padH, int pad, int strideH, int stride, int dilationH, int dilation,
                                    int mode, int compute) {
  REQUIRE(padH == 0 && strideH == 1 && dilationH == 1 && mode == 1 && compute == 0 && pad >= 0);
  return *c = {pad, stride, dilation, 0, 1}, 0;
}
API cudnnSetConvolutionGroupCount(Conv *c, int groups) { return c->groups = groups, 0; }
API cudnnSetConvolutionMathType(Conv *c, int math) { return c->math = math, 0; }

// Tensor cores are only for bfloat16 with channels in eights. Another math type than this is an error.
static int mathFor(Tensor *a, Tensor *b, Tensor *out) { return !a->type ? 3 : (a->c | b->c | out->c) % 8 == 0; }

// Algorithm 0 is not deterministic and 2 is not supported, so only 1 will do. As in cuDNN, the math type suggested
// need not be the one asked for: in float32 it is the default, which allows TF32.
static int suggest(int math, int limit, int *count, Algorithm *found) {
  REQUIRE(limit >= 3);
  bool silent = getenv("FAKEGPU_REFUSE_CONVOLUTIONS") || getenv("FAKEGPU_NO_SUGGESTIONS");
  if (silent && math == 3) return 3002;
  found[0] = {0, 0, -1, 0, 0, 1}, found[1] = {2, 3000, -1, 0, 1, 1}, found[2] = {1, 0, -1, 0, 1, math == 1};
  return *count = silent ? 2 : 3, 0;
}

static int convolve(Kind kind, Handle *h, Tensor xd, void *px, Tensor wd, void *pw, Tensor yd, void *py, Conv c,
                    int algo, void *workspace, size_t bytes, float alpha, float beta) {
  REQUIRE(algo == 1 && bytes >= convWorkspace && aligned(workspace, 16));
  REQUIRE(xd.type == wd.type && xd.type == yd.type && c.math == mathFor(&xd, &wd, &yd));
  REQUIRE(xd.n == yd.n && xd.c == wd.c * c.groups && yd.c == wd.n && aligned(px, 16) && aligned(pw, 16) && aligned(py, 16));
  REQUIRE(yd.w == (xd.w + 2 * c.pad - c.dilation * (wd.w - 1) - 1) / c.stride + 1);
  Array x{px, xd.type == 9}, w{pw, x.half}, y{py, x.half};
  return enqueue(h->stream, [=] {
    memset(workspace, 0xff, convWorkspace);
    Tensor od = kind == Forward ? yd : kind == Data ? xd : wd;
    std::vector<double> sum(long(od.n) * od.c * od.w);
    for (long row = 0; row < long(yd.n) * yd.w; row++)
      for (long tap = 0; tap < wd.w; tap++) {
        long t = row % yd.w * c.stride + tap * c.dilation - c.pad;
        for (long o = 0; t >= 0 && t < xd.w && o < yd.c; o++) {
          long xi = (row / yd.w * xd.w + t) * xd.c + o / (yd.c / c.groups) * wd.c;
          long wi = (o * wd.w + tap) * wd.c, yi = row * yd.c + o;
          for (long i = 0; i < wd.c; i++)
            if (kind == Forward) sum[yi] += x[xi + i] * w[wi + i];
            else if (kind == Data) sum[xi + i] += y[yi] * w[wi + i];
            else sum[wi + i] += y[yi] * x[xi + i];
        }
      }
    for (size_t i = 0; i < sum.size(); i++) (kind == Forward ? y : kind == Data ? x : w).update(i, sum[i], alpha, beta);
  });
}

#define CONVOLUTION(Name, kind, ...)                                                                               \
  API cudnnGetConvolution##Name##Algorithm_v7(Handle *, Tensor *a, Tensor *b, Conv *, Tensor *o, int limit,        \
                                              int *count, Algorithm *found) {                                      \
    return suggest(mathFor(a, b, o), limit, count, found);                                                         \
  }                                                                                                                \
  API cudnnGetConvolution##Name##WorkspaceSize(Handle *, Tensor *a, Tensor *b, Conv *c, Tensor *o, int,            \
                                               size_t *n) {                                                        \
    return *n = convWorkspace, getenv("FAKEGPU_REFUSE_CONVOLUTIONS") || c->math != mathFor(a, b, o) ? 3000 : 0;    \
  }                                                                                                                \
  API cudnnConvolution##Name(Handle *h, float *alpha, Tensor *ad, void *a, Tensor *bd, void *b, Conv *c, int algo, \
                             void *workspace, size_t bytes, float *beta, Tensor *od, void *o) {                    \
    return convolve(kind, h, __VA_ARGS__, *c, algo, workspace, bytes, *alpha, *beta);                              \
  }
CONVOLUTION(Forward, Forward, *ad, a, *bd, b, *od, o)
CONVOLUTION(BackwardData, Data, *od, o, *ad, a, *bd, b)
CONVOLUTION(BackwardFilter, Filter, *ad, a, *od, o, *bd, b)

struct Plan {
  int n, kind, batch;
  Handle handle;
};
static Plan plans[4096];
static std::atomic<int> planCount;
static const size_t fftWorkspace = 512;

API cufftCreate(int *plan) { return plans[*plan = planCount++ % 4096] = {}, !context; }
API cufftDestroy(int plan) { return plans[plan] = {}, 0; }
API cufftSetAutoAllocation(int, int on) { return on; }
API cufftMakePlan1d(int plan, int n, int kind, int batch, size_t *bytes) {
  return plans[plan] = {n, kind, batch}, *bytes = fftWorkspace, 0;
}
API cufftSetWorkArea(int plan, void *p) { return plans[plan].handle.workspace = p, 0; }
API cufftSetStream(int plan, Stream *s) { return plans[plan].handle.stream = s, 0; }

// transform spoils its input, and gives NaNs for a spectrum that no real signal has.
static int transform(Plan p, int kind, float *signals, float *spectra) {
  REQUIRE(p.kind == kind && p.handle.workspace && aligned(signals, 8) && aligned(spectra, 8));
  return enqueue(p.handle.stream, [=] {
    long n = p.n, bins = n / 2 + 1;
    std::vector<double> cosine(n), sine(n);
    for (long i = 0; i < n; i++) cosine[i] = cos(2 * M_PI * i / n), sine[i] = -sin(2 * M_PI * i / n);
    memset(p.handle.workspace, 0xff, fftWorkspace);
    for (long row = 0; row < p.batch; row++) {
      float *x = signals + row * n, *z = spectra + row * 2 * bins;
      for (long k = 0; kind == 0x2a && k < bins; k++) {
        double re = 0, im = 0;
        for (long t = 0, i = 0; t < n; t++, i += i + k < n ? k : k - n) re += x[t] * cosine[i], im += x[t] * sine[i];
        z[2 * k] = re, z[2 * k + 1] = im;
      }
      for (long t = 0; kind == 0x2c && t < n; t++) {
        double sum = z[1] || (n % 2 == 0 && z[n + 1]) ? NAN : 0;
        for (long k = 0, i = 0; k < bins; k++, i += i + t < n ? t : t - n)
          sum += (k && 2 * k != n ? 2 : 1) * (z[2 * k] * cosine[i] + z[2 * k + 1] * sine[i]);
        x[t] = sum;
      }
      kind == 0x2a ? memset(x, 0xff, 4 * n) : memset(z, 0xff, 8 * bins);
    }
  });
}
API cufftExecR2C(int plan, float *in, float *out) { return transform(plans[plan], 0x2a, in, out); }
API cufftExecC2R(int plan, float *in, float *out) { return transform(plans[plan], 0x2c, out, in); }
