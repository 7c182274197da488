// Package tacotron is Tacotron2, which turns text into mel spectrograms: the
// network, its losses and data for the trainer, and a Voice that speaks with it.
//
// Its tensors have the names and shapes of Coqui TTS. Unlike there, padding has
// no effect on any result.
package tacotron

import (
	"cmp"
	"math"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/ints"
	"github.com/syrinx-tts/syrinx/nn"
)

type network struct {
	Embedding *nn.Embedding `param:"embedding"`
	// Speakers has trained rows, or each speaker's mean d-vector, or is nil.
	Speakers *nn.Embedding `param:"speaker_embedding"`
	Encoder  *encoder      `param:"encoder"`
	Decoder  *decoder      `param:"decoder"`
	Coarse   *decoder      `param:"coarse_decoder"` // nil without double decoder consistency
	Postnet  *postnet      `param:"postnet"`
	// R records the reduction factor last trained with, which synthesis must use.
	R *nn.Param `param:"r"`

	settings *Settings
	params   []*nn.Param
}

const defaultSpeakerWidth = 512

// newNetwork returns a network with named parameters that are still all zero.
func newNetwork(s *Settings, symbols, speakers int) *network {
	n := &network{
		Embedding: nn.NewEmbedding(symbols, s.Dims.Embedding, 1), Encoder: newEncoder(s), Postnet: newPostnet(s),
		R: nn.NewBuffer(nn.Constant(float64(s.R)), 1), settings: s,
	}
	memoryWidth := s.Dims.Encoder
	if s.SpeakerEmbedding || s.DVectors {
		width := cmp.Or(s.DVectorDim, defaultSpeakerWidth)
		n.Speakers = nn.NewEmbedding(speakers, width, 0.3)
		n.Speakers.Weight.Buffer = s.DVectors
		memoryWidth += width
	}
	n.Decoder = newDecoder(s, memoryWidth, s.R)
	if s.DDC {
		n.Coarse = newDecoder(s, memoryWidth, s.DDCR)
	}
	s.removeBatchNorm("encoder", n.Encoder.Blocks)
	s.removeBatchNorm("postnet", n.Postnet.Blocks)
	n.params = nn.Collect("", n)
	return n
}

// A pass is the circumstances of one run through the network.
type pass struct {
	training bool // batch statistics, and all dropout
	free     bool // the decoder is fed its own frames
	random   graph.Random
	weights  graph.Value // [batch]: 0 for a row that only fills the batch up
}

// dropout applies a layer's dropout to x [batch, ...], in training.
func (p pass) dropout(layer string, x graph.Value, rate float64) graph.Value {
	if !p.training {
		return x
	}
	return p.random.Fork(layer).Dropout(x, rate)
}

// mask is [batch, size, 1], and 1 for the positions below each length that count.
func (p pass) mask(lengths graph.Value, size int) graph.Value {
	defer lengths.Graph().Exact()()
	if p.weights != nil {
		lengths = lengths.Masked(p.weights)
	}
	return within(lengths, size).Unsqueeze(2)
}

// within is [batch, size], and 1 for the positions below each length.
func within(lengths graph.Value, size int) graph.Value {
	g := lengths.Graph()
	defer g.Exact()()
	return g.Iota(size).Less(lengths.Unsqueeze(1))
}

// stepMask is mask for decoder steps: those that begin within a clip's frames.
func (p pass) stepMask(frames graph.Value, steps, r int) graph.Value {
	return everyRth(p.mask(frames, steps*r), r)
}

// everyRth takes positions 0, r, 2r, … of x [batch, steps*r, channels].
func everyRth(x graph.Value, r int) graph.Value {
	return x.Reshape(x.Dim(0), x.Dim(1)/r, -1).Slice(2, 0, x.Dim(2))
}

// A script is a batch of texts.
type script struct {
	ids     graph.Value // [batch, length]
	lengths graph.Value // [batch]
	speaker graph.Value // [batch, width], or nil
}

// speakerRows returns the vectors of speakers [batch], or nil for a voice without any.
func (n *network) speakerRows(speakers graph.Value) graph.Value {
	if n.Speakers == nil {
		return nil
	}
	return n.Speakers.Forward(speakers)
}

// encode returns what the decoder attends to.
func (n *network) encode(p pass, s script) memory {
	mask := p.mask(s.lengths, s.ids.Dim(1))
	return newMemory(n.Encoder.forward(p, n.Embedding.Forward(s.ids), mask), s)
}

// A prediction is the outcome of a teacher-forced pass.
type prediction struct {
	decoded
	refined graph.Value // the frames after the postnet
	coarse  decoded     // of the coarse decoder, at the pace of the fine one
}

// teach predicts mel [batch, steps*r, bands], of which frames [batch] are real,
// each step from the true frames before it.
func (n *network) teach(p pass, s script, mel, frames graph.Value, r int) prediction {
	m := n.encode(p, s)
	out := prediction{decoded: n.Decoder.teach(p, m, mel, frames, r)}
	out.refined = n.Postnet.forward(p, out.frames, p.mask(frames, mel.Dim(1)))
	if n.Coarse != nil {
		out.coarse = n.teachCoarse(p, m, mel, frames, r)
	}
	return out
}

// teachCoarse gives each fine step the attention of the coarse step in which it begins.
func (n *network) teachCoarse(p pass, m memory, mel, frames graph.Value, r int) decoded {
	g, length, coarseR := mel.Graph(), mel.Dim(1), n.settings.DDCR
	m.values = m.values.Detach()
	out := n.Coarse.teach(p, m, mel.Pad(1, 0, ints.RoundUp(length, coarseR)-length), frames, coarseR)
	defer g.Exact()()
	sources := make([]float32, length/r)
	for step := range sources {
		sources[step] = float32(step * r / coarseR)
	}
	byStep := out.alignments.Swap(0, 1)
	stretched := graph.Gather(byStep.Reshape(byStep.Dim(0), -1), g.Const(sources, len(sources)))
	return decoded{
		frames:     out.frames.Slice(1, 0, length),
		alignments: stretched.Reshape(len(sources), mel.Dim(0), -1).Swap(0, 1),
	}
}

// projection is a linear layer with Xavier's initial weights.
type projection struct {
	*nn.Linear `param:"linear_layer"`
}

const tanhGain = 5.0 / 3

func newProjection(in, out int, gain float64) *projection {
	layer := nn.NewLinear(in, out)
	layer.Weight.Init = nn.Uniform(gain * math.Sqrt(6/float64(in+out)))
	return &projection{layer}
}

func (p *projection) withoutBias() *projection {
	p.WithoutBias()
	return p
}
