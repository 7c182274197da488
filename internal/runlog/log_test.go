package runlog

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

func mustEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%q\nwant\n%q", got, want)
	}
}

func begin(t *testing.T, out io.Writer, dir string, plan Plan) *Log {
	t.Helper()
	l, err := Reopen(out, dir)
	must(t, err)
	t.Cleanup(func() { l.Close() })
	must(t, l.Begin(plan))
	return l
}

func step(number int) Step {
	return Step{
		Number: number, Items: 6, Time: 250 * time.Millisecond, DataWait: 5 * time.Millisecond,
		Losses: []Metric{{"G_loss", 1.23456}, {"D_loss", 0.5}, {"G_stft_loss_mg", 0.25}},
	}
}

func TestMetricsAreOnDiskAtOnce(t *testing.T) {
	l := begin(t, io.Discard, t.TempDir(), Plan{})
	must(t, l.Train(Step{
		Number: 1, Time: 1500 * time.Microsecond,
		Losses: []Metric{{"loss", float64(float32(0.1))}, {`a"b`, math.NaN()}, {"c", math.Inf(-1)}},
		Extras: []Metric{{"lr", 1e-4}, {"frames", 2_000_000}},
	}))
	must(t, l.Eval(1, []Metric{{"loss", 2}}))
	mustEqual(t, read(t, l.Dir(), MetricsName),
		`{"split":"train","step":1,"loss":0.1,"a\"b":null,"c":null,"lr":0.0001,"frames":2000000,"step_ms":1.5,"data_wait_ms":0}
{"split":"eval","step":1,"loss":2}
`)
	if err := l.Eval(2, []Metric{{"step", 1}}); err == nil {
		t.Error("a metric may replace the step")
	}
}

func TestResumeFromAnyCutRepeatsNoStep(t *testing.T) {
	run := func(dir string, resumed int) {
		l := begin(t, io.Discard, dir, Plan{Resumed: resumed})
		for n := resumed; n <= 4; n++ {
			if n > resumed {
				must(t, l.Train(Step{Number: n}))
			}
			if n == 2 || n == 4 {
				must(t, l.Eval(n, nil))
			}
		}
		must(t, l.Close())
	}
	dir := t.TempDir()
	run(dir, 0)
	whole := read(t, dir, MetricsName)
	for cut := strings.Index(whole, "\n"+`{"split":"eval"`); cut <= len(whole); cut++ {
		for _, tail := range []string{"", "\x00\x00\n"}[:1+strings.Count(whole[cut-1:cut], "\n")] {
			must(t, os.WriteFile(filepath.Join(dir, MetricsName), []byte(whole[:cut]+tail), 0o600))
			run(dir, 2)
			mustEqual(t, read(t, dir, MetricsName), whole)
		}
	}
}

func TestPipedOutput(t *testing.T) {
	var out bytes.Buffer
	l := begin(t, &out, t.TempDir(), Plan{Resumed: 1, Last: 7, PrintStep: 5})
	for done := range 4 {
		l.Count("Features", done, 3)
	}
	l.Noticef("%d workers\n", 3)
	slow := step(2)
	slow.Time, slow.WarmUp = time.Minute, true
	must(t, l.Train(slow))
	for n := 3; n <= 7; n++ {
		must(t, l.Train(step(n)))
	}
	must(t, l.Eval(7, []Metric{{"loss", math.NaN()}}))
	const losses = "G_loss 1.235  D_loss 0.5  G_stft_loss_mg 0.25"
	want := "Features: 3/3\n3 workers\n" +
		"step 2/7  " + losses + "  warming up\n" +
		"step 5/7  " + losses + "  24 items/s  250 ms/step  data 2%  1s left\n" +
		"step 7/7  " + losses + "  24 items/s  250 ms/step  data 2%  0s left\n" +
		"eval at step 7  loss NaN\n"
	mustEqual(t, out.String(), want)

	var logged strings.Builder
	for line := range strings.Lines(read(t, l.Dir(), LogName)) {
		logged.WriteString(line[len(time.DateTime)+1:])
	}
	mustEqual(t, logged.String(), want)
}

func TestLinesAreShortButMetricsWhole(t *testing.T) {
	for names, want := range map[string]string{
		"G_loss D_loss G_gen_loss G_adv_loss G_stft_loss_mg G_stft_loss_sc D_mse_gan_loss": "G_loss 0.1429  D_loss 0.2857  G_adv_loss 0.5714",
		"loss decoder_loss repeat_loss postnet_loss stopnet_loss ga_loss align_error":      "loss 0.1429  decoder_loss 0.2857  align_error 1",
	} {
		var out bytes.Buffer
		l, s := begin(t, &out, t.TempDir(), Plan{Last: 9, PrintStep: 1}), step(1000)
		s.Losses = nil
		for i, name := range strings.Fields(names) {
			s.Losses = append(s.Losses, Metric{name, float64(i+1) / 7})
		}
		s.Losses[2].Value = s.Losses[0].Value
		l.Replan(100_000)
		must(t, l.Train(s))
		must(t, l.Eval(1000, s.Losses))
		trained, evaluated, _ := strings.Cut(out.String(), "\n")
		mustEqual(t, trained, "step 1000/100000  "+want+"  24 items/s  250 ms/step  data 2%  6h52m left")
		if len(evaluated) > lineColumns+1 || strings.Contains(evaluated, s.Losses[2].Name) {
			t.Errorf("the line is too long or repeats a value: %s", evaluated)
		}
		for _, m := range s.Losses {
			if strings.Count(read(t, l.Dir(), MetricsName), `"`+m.Name+`"`) != 2 {
				t.Errorf("%s lacks %s", MetricsName, m.Name)
			}
		}
	}
}

func TestLongCountShowsLifeWhenPiped(t *testing.T) {
	var out bytes.Buffer
	l := begin(t, &out, t.TempDir(), Plan{})
	l.Count("Features", 1, 9)
	l.counted = l.counted.Add(-countInterval)
	l.Count("Features", 2, 9)
	l.Count("Features", 3, 9)
	mustEqual(t, out.String(), "Features: 2/9\n")
}

func TestBarFitsEveryWidth(t *testing.T) {
	p := progress{Last: 100_000}
	p.add(step(50_000))
	for width, want := range map[int]string{
		110: "step 50000/100000 [====     ]  G_loss 1.235  D_loss 0.5  G_stft_loss_mg 0.25  250 ms/step  data 2%  3h28m left",
		90:  "step 50000/100000 [=====     ]  G_loss 1.235  D_loss 0.5  250 ms/step  data 2%  3h28m left",
		79:  "step 50000/100000  G_loss 1.235  D_loss 0.5  250 ms/step  data 2%  3h28m left",
	} {
		mustEqual(t, p.bar(width), want)
	}
	for columns := 1; columns < 200; columns++ {
		s := screen{columns: func() int { return columns }, status: p.bar}
		if got := s.fittedStatus(); len(got) >= columns || columns > 52 && !strings.HasSuffix(got, "left") {
			t.Errorf("%d columns show %q", columns, got)
		}
	}
	p.Last = 0
	mustEqual(t, p.bar(80), "step 50000  G_loss 1.235  D_loss 0.5  G_stft_loss_mg 0.25  250 ms/step  data 2%")
	mustEqual(t, formatSeconds(26*3600), "1d02h")
}

func TestNilLogDoesNothing(t *testing.T) {
	var l *Log
	l.Noticef("unseen")
	l.Count("Features", 1, 1)
	must(t, l.Begin(Plan{}))
	must(t, l.Train(step(1)))
	must(t, l.Eval(1, nil))
	must(t, l.Close())
	mustEqual(t, l.Dir(), "")
}
