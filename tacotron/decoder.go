package tacotron

import (
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/nn"
)

const prenetDropout = 0.5

type prenetLayer struct {
	Linear *projection   `param:""`
	Norm   *nn.BatchNorm `param:"batch_normalization"` // nil but for prenet_type "bn"
}

type decoder struct {
	Prenet       [2]prenetLayer `param:"prenet.linear_layers"`
	AttentionRNN *nn.LSTMCell   `param:"attention_rnn"`
	Attention    attention      `param:"attention"`
	DecoderRNN   *nn.LSTMCell   `param:"decoder_rnn"`
	Projection   *projection    `param:"linear_projection"`
	Stop         *projection    `param:"stopnet.1"`

	settings *Settings
}

func newDecoder(s *Settings, memoryWidth, r int) *decoder {
	w, bands := s.Dims, s.Audio.NumMels
	d := &decoder{
		AttentionRNN: nn.NewLSTMCell(w.Prenet+memoryWidth, w.AttentionRNN),
		Attention:    newAttention(s, memoryWidth),
		DecoderRNN:   nn.NewLSTMCell(w.AttentionRNN+memoryWidth, w.DecoderRNN),
		Projection:   newProjection(w.DecoderRNN+memoryWidth, bands*r, 1),
		Stop:         newProjection(w.DecoderRNN+bands*r, 1, 1),
		settings:     s,
	}
	for i, in := range []int{bands, w.Prenet} {
		d.Prenet[i].Linear = newProjection(in, w.Prenet, 1).withoutBias()
		if s.PrenetType == "bn" {
			d.Prenet[i].Norm = nn.NewBatchNorm(w.Prenet)
		}
	}
	return d
}

// decoded is a run of decoder steps.
type decoded struct {
	frames     graph.Value // [batch, steps*r, bands]
	stops      graph.Value // [batch, steps], as logits
	alignments graph.Value // [batch, steps, length]
}

// teach decodes with each step fed the true frame before it. The decoder LSTM
// then has no say in the attention, so it gets a scan of its own, and all that
// feeds neither recurrence is one product over all steps.
func (d *decoder) teach(p pass, m memory, mel, frames graph.Value, r int) decoded {
	g, steps := mel.Graph(), mel.Dim(1)/r
	previous := everyRth(mel.Pad(1, 1, 0).Slice(1, 0, steps*r), r)
	fed := d.AttentionRNN.Gates(d.prenet(p, previous, p.stepMask(frames, steps, r)).Swap(0, 1))

	first := newScan(g, p, steps)
	query, context, weights := d.attend(first, m, first.Step(fed))
	contexts, alignments := first.Stack(context), first.Stack(weights)
	gates := d.DecoderRNN.Gates(graph.Concat(2, first.Stack(query), contexts))

	second := newScan(g, p, steps)
	hidden := second.Stack(d.recur(second, second.Step(gates)))
	return d.collect(p, hidden, d.project(hidden, contexts), alignments, r)
}

// speak decodes with each step fed the last frame of the step before.
func (d *decoder) speak(s *scan, m memory, r int) decoded {
	bands := d.settings.Audio.NumMels
	previous := s.state("frame", s.zeros(bands))
	query, context, weights := d.attend(s, m, d.AttentionRNN.Gates(d.prenet(s.stepPass("prenet"), previous, nil)))
	hidden := d.recur(s, d.DecoderRNN.Gates(graph.Concat(1, query, context)))
	output := d.project(hidden, context)
	s.Next(previous, output.Slice(1, (r-1)*bands, r*bands))
	return d.collect(s.pass, s.Stack(hidden), s.Stack(output), s.Stack(weights), r)
}

// prenet maps frames [batch, ..., bands] through the bottleneck.
func (d *decoder) prenet(p pass, x, mask graph.Value) graph.Value {
	for _, layer := range d.Prenet {
		x = layer.Linear.Forward(x)
		if layer.Norm != nil {
			x = layer.Norm.Forward(x, mask, p.training)
		}
		x = x.ReLU()
		if d.settings.PrenetDropout && (p.training || d.settings.PrenetDropoutAtInference) {
			x = p.random.Fork(layer.Linear.Weight.Name).Dropout(x, prenetDropout)
		}
	}
	return x
}

// attend is a step of the attention LSTM and the attention, given the prenet's
// share of the gates.
func (d *decoder) attend(s *scan, m memory, gates graph.Value) (query, context, weights graph.Value) {
	rnn, rate := d.AttentionRNN, d.settings.DecoderDropout
	defer s.graph.Scope(rnn.InputWeight.Layer())()
	last := s.state("context and query", s.zeros(m.values.Dim(2)+rnn.Width()))
	lastCell := s.exactState("query cell", s.zeros(rnn.Width()))
	query, cell := rnn.StepJoined(gates, last, lastCell)
	query = s.dropout(rnn.InputWeight.Name, query, rate)
	end := s.graph.Exact()
	s.Next(lastCell, s.dropout(rnn.HiddenWeight.Name, cell, rate))
	end()

	weights, context = d.Attention.attend(s, m, query)
	s.Next(last, graph.Concat(1, context, query))
	return query, context, weights
}

// recur is a step of the decoder LSTM.
func (d *decoder) recur(s *scan, gates graph.Value) graph.Value {
	rnn := d.DecoderRNN
	defer s.graph.Scope(rnn.InputWeight.Layer())()
	lastHidden, lastCell := s.state("hidden", s.zeros(rnn.Width())), s.exactState("cell", s.zeros(rnn.Width()))
	hidden, cell := rnn.Step(gates, lastHidden, lastCell)
	hidden = s.dropout(rnn.InputWeight.Name, hidden, d.settings.DecoderDropout)
	s.Next(lastHidden, hidden)
	s.Next(lastCell, cell)
	return hidden
}

// project makes the most frames that a step can have, one after another.
func (d *decoder) project(hidden, context graph.Value) graph.Value {
	return d.Projection.Forward(graph.Concat(-1, hidden, context))
}

// collect turns the steps' results, each [steps, batch, width], into decoded.
func (d *decoder) collect(p pass, hidden, output, alignments graph.Value, r int) decoded {
	batch, bands := output.Dim(1), d.settings.Audio.NumMels
	hidden, output = hidden.Swap(0, 1), output.Swap(0, 1)
	evidence := graph.Concat(2, hidden, output)
	if d.settings.SeparateStopnet {
		evidence = evidence.Detach()
	}
	return decoded{
		frames:     output.Slice(2, 0, r*bands).Reshape(batch, -1, bands),
		stops:      d.Stop.Forward(p.dropout(d.Stop.Weight.Name, evidence, d.settings.DecoderDropout)).Reshape(batch, -1),
		alignments: alignments.Swap(0, 1),
	}
}
