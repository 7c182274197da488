package trainer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/dataset"
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/nn"
)

// toy fits a line in two phases, of which the second starts late. It has a layer
// that no loss reaches, a buffer, dropout and a batch-wide statistic.
type toy struct {
	Config
	Width    int   `json:"width"`
	Items    int   `json:"items"`
	Held     int   `json:"held"`
	Poisoned []int `json:"poisoned"` // steps whose input is NaN
	FailTest bool  `json:"fail_test"`
	TestTime int   `json:"test_time"` // in seconds
	Dawdle   bool  `json:"dawdle"`    // prepares until it is asked to stop
	Meddle   bool  `json:"meddle"`    // has the hooks do all that a device allows
	HangAt   int   `json:"hang_at"`   // the step whose last item never loads
	Cut      bool  `json:"cut"`       // adds a term without a gradient
	Padding  int   `json:"padding"`   // KiB of working memory for each row
	Centred  bool  `json:"centred"`
	Late     int   `json:"late"` // Padding for an evaluation, from step 5 on

	Audio *audio.Config `json:"audio"`

	First  *nn.Linear `json:"-" param:"first"`
	Idle   *nn.Linear `json:"-" param:"idle"`
	Second *nn.Linear `json:"-" param:"second"`
	Mean   *nn.Param  `json:"-" param:"mean"`

	batch  int
	params []*nn.Param
	phases []Phase
}

func toyScript(string) (Recipe, error) {
	return &toy{Config: DefaultConfig(), Width: 4, Items: 10, Held: 1, Centred: true}, nil
}

func (m *toy) Validate() error    { return nil }
func (m *toy) Defining() []string { return []string{"width", "audio"} }

func (m *toy) Build(ctx context.Context, s *Setup) (Model, error) {
	if m.Dawdle {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	m.First, m.Idle, m.Second = nn.NewLinear(2, m.Width), nn.NewLinear(2, 2), nn.NewLinear(m.Width, 1)
	m.Mean = nn.NewBuffer(nn.Constant(0))
	m.params, m.batch = nn.Collect("", m), m.GlobalBatch(s.Workers)
	for i, params := range [][]*nn.Param{m.params[:4], m.params[4:]} {
		optimizer, err := nn.NewOptimizer("RAdam", nn.OptimizerParams{}, 1, params)
		if err != nil {
			return nil, err
		}
		schedule := func(k int) float64 { return 0.1 / float64(k+1) }
		m.phases = append(m.phases, Phase{[]string{"first", "second"}[i], optimizer, schedule, 1 + 3*i})
	}
	return m, nil
}

func (m *toy) Params() []*nn.Param { return m.params }
func (m *toy) Phases() []Phase     { return m.phases }
func (m *toy) Data() Data          { return m }
func (m *toy) Card() Card          { return Card{} }

func (m *toy) loss(b Batch) graph.Value {
	hidden := m.First.Forward(b.Inputs["x"])
	if b.Training {
		hidden = b.Random.Dropout(hidden, 0.2)
	}
	if m.Centred {
		hidden = hidden.Sub(b.Means(hidden)[0].Scale(0.5))
	}
	hidden = hidden.Add(b.Inputs["padding"].Sum(1))
	return b.Means(m.Second.Forward(hidden).Sub(b.Inputs["x"].Sum(1)).Square())[0]
}

func (m *toy) Gradients(g *graph.Graph, phase int, b Batch) Result {
	loss := m.loss(b)
	g.Assign(&m.Mean.Variable, m.Mean.Value(g).Add(loss).Scale(0.5))
	terms := []Term{{fmt.Sprint("loss_", phase), loss}, {fmt.Sprint("items_", phase), b.Sums(b.Inputs["item"])[0]}}
	if m.Cut {
		terms = append(terms, Term{"style_loss", loss.Detach()})
		terms[0].Value = loss.Add(loss.Detach())
	}
	return Result{Losses: terms, Grads: nn.Gradients(loss, m.phases[phase].Optimizer.Params)}
}

func (m *toy) Evaluate(_ *graph.Graph, b Batch) []Term { return []Term{{"error", m.loss(b)}} }

func (m *toy) Hooks() Hooks {
	return Hooks{
		TestRun: func(ctx context.Context, device graph.Device, _ int) (Samples, error) {
			if m.Meddle {
				return Samples{}, errors.Join(scribble(device, nn.Variables(m.params[:2])), countAndReset(device))
			}
			select {
			case <-time.After(time.Duration(m.TestTime) * time.Second):
			case <-ctx.Done():
				return Samples{}, ctx.Err()
			}
			if m.FailTest {
				return Samples{}, errors.New("the sample failed")
			}
			picture := nn.Tensor{Shape: []int{1, 2}, Data: []float32{0, 1}}
			return Samples{Rate: 8000, Audio: map[string][]float32{"tone": {0, 0.5}}, Pictures: map[string]nn.Tensor{"tone": picture}}, nil
		},
		TestLog: func(log Logger, step int, s Samples) error { return log.Save(step, s) },
	}
}

func (m *toy) Epoch(epoch, _ int) [][]int {
	return dataset.ShuffledBatches(m.Items, m.batch, m.Seed, epoch)
}

func (m *toy) HeldOut() [][]int       { return dataset.ShuffledBatches(m.Held, m.EvalBatchSize, 0, 0) }
func (m *toy) Largest() map[int][]int { return map[int][]int{1: m.Epoch(0, 1)[0], 5: m.Epoch(0, 1)[0]} }
func (m *toy) Name(item int) string   { return fmt.Sprint("clip", item) }

func (m *toy) Load(s Share) (Inputs, error) {
	if s.Training && s.Step == m.HangAt && slices.Contains(s.Rows, s.Global[len(s.Global)-1]) {
		time.Sleep(time.Hour)
	}
	x, item := nn.Tensor{Shape: []int{len(s.Rows), 2}}, nn.Tensor{Shape: []int{len(s.Rows)}}
	for row, index := range s.Rows {
		x.Data, item.Data = append(x.Data, float32(index)/10, s.Rand(row).Float32()), append(item.Data, float32(int(1)<<index))
		for _, step := range m.Poisoned {
			if s.Training && step == s.Step && index == s.Global[len(s.Global)-1] {
				x.Data[2*row] = float32(math.NaN())
			}
		}
	}
	padding := m.Padding
	if !s.Training && s.Step >= 5 {
		padding += m.Late
	}
	width := 1 + padding*256 // an input, which no fusion can do without
	zeros := nn.Tensor{Shape: []int{len(s.Rows), width}, Data: make([]float32, len(s.Rows)*width)}
	return Inputs{Tensors: map[string]nn.Tensor{"x": x, "item": item, "padding": zeros}}, nil
}
