package tacotron

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/ints"
	"github.com/syrinx-tts/syrinx/nn"
)

const (
	// MaxSymbols is the length of the longest sentence.
	MaxSymbols = 4096
	// BatchSize is how many sentences are decoded together.
	BatchSize = 16

	chunkSteps    = 16  // decoder steps between looks at whether to go on
	postnetWindow = 192 // frames in one run of the postnet
)

// Sentence is something to say.
type Sentence struct {
	IDs     []int // from the voice's Tokenizer
	Speaker int   // an index into the voice's Speakers, or 0
}

// Speech is a spoken sentence.
type Speech struct {
	Mel       audio.Spectrogram
	Alignment nn.Tensor // [decoder steps, symbols]
	// Truncated reports that the step limit came before the end of the text.
	Truncated bool
}

// Speak turns sentences into mels, in the same order. Each one's result depends
// on its ids, its speaker and the seed, and not on the others.
func (v *Voice) Speak(ctx context.Context, sentences []Sentence, seed uint64) ([]Speech, error) {
	for _, s := range sentences {
		if err := v.check(s); err != nil {
			return nil, err
		}
	}
	order, speeches := indices(len(sentences)), make([]Speech, len(sentences))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(sentences[a].IDs), len(sentences[b].IDs)) })
	for group := range slices.Chunk(order, BatchSize) {
		takes := make([]*take, len(group))
		for row, i := range group {
			takes[row] = v.newTake(sentences[i])
		}
		if err := v.decode(ctx, takes, seed); err != nil {
			return nil, err
		}
		for row, t := range takes {
			mel, err := v.refine(t.frames)
			if err != nil {
				return nil, err
			}
			speeches[group[row]] = Speech{mel, nn.Tensor{Shape: []int{t.steps, len(t.IDs)}, Data: t.alignment}, t.truncated()}
		}
	}
	return speeches, nil
}

func (v *Voice) check(s Sentence) error {
	symbols, speakers := v.net.Embedding.Weight.Shape[0], 1
	if v.net.Speakers != nil {
		speakers = v.net.Speakers.Weight.Shape[0]
	}
	switch {
	case len(s.IDs) == 0 || len(s.IDs) > MaxSymbols:
		return fmt.Errorf("a sentence has %d symbols; expected 1 to %d", len(s.IDs), MaxSymbols)
	case slices.Min(s.IDs) < 0 || slices.Max(s.IDs) >= symbols:
		return fmt.Errorf("a sentence has ids outside the voice's %d symbols", symbols)
	case s.Speaker < 0 || s.Speaker >= speakers:
		return fmt.Errorf("speaker %d is not among the voice's %d", s.Speaker, speakers)
	}
	return nil
}

// randomKey makes a sentence's dropout its own.
func (s Sentence) randomKey(seed uint64) float32 {
	h := fnv.New64a()
	fmt.Fprint(h, seed, s)
	return float32(h.Sum64() >> 32 % graph.KeyRange)
}

// paddedLength rounds a length up to 32, 64, 96, 128, 192, 256, 384, ….
func paddedLength(n int) int { return ints.RoundUp(n, max(32, ints.PowerOfTwo(n)/4)) }

// decode runs the encoder, then chunks of decoder steps until all takes have ended.
func (v *Voice) decode(ctx context.Context, takes []*take, seed uint64) error {
	rows, length := ints.PowerOfTwo(len(takes)), paddedLength(len(takes[len(takes)-1].IDs))
	sentences, keys := make([]Sentence, rows), zeros(rows)
	for row := range rows {
		sentences[row] = takes[min(row, len(takes)-1)].Sentence
		keys.Data[row] = sentences[row].randomKey(seed)
	}
	in := map[string]nn.Tensor{"keys": keys, "done": zeros()}
	in["ids"], in["lengths"], in["speakers"] = sentenceInputs(sentences, length)
	if _, err := v.run("encode", in, v.buildEncoder); err != nil {
		return err
	}
	for stride := v.r * v.net.settings.Audio.NumMels; slices.ContainsFunc(takes, (*take).going); in["done"].Data[0] += chunkSteps {
		if err := ctx.Err(); err != nil {
			return err
		}
		out, err := v.run("decode", in, v.buildChunk)
		if err != nil {
			return err
		}
		for row, t := range takes {
			for step := row * chunkSteps; step < (row+1)*chunkSteps && t.going(); step++ {
				t.add(out[0][step*stride:][:stride], out[1][step], out[2][step*length:][:len(t.IDs)])
			}
		}
	}
	return nil
}

func (v *Voice) memoryOf(ids graph.Value) *graph.Variable {
	width := v.net.Decoder.AttentionRNN.InputWeight.Shape[1] - v.net.settings.Dims.Prenet
	return v.variables.named("memory", graph.Shape{ids.Dim(0), ids.Dim(1), width})
}

func (v *Voice) buildEncoder(g *graph.Graph, in map[string]graph.Value) []graph.Value {
	m := v.net.encode(pass{}, script{in["ids"], in["lengths"], v.net.speakerRows(in["speakers"])})
	g.Assign(v.memoryOf(in["ids"]), m.values)
	return nil
}

func (v *Voice) buildChunk(g *graph.Graph, in map[string]graph.Value) []graph.Value {
	encoded := v.memoryOf(in["ids"])
	m := memory{g.Read(encoded), within(in["lengths"], in["ids"].Dim(1))}
	g.Assign(encoded, m.values) // so that a Fixed graph does not take it for a weight
	s := newScan(g, pass{free: true, random: graph.Random{Keys: in["keys"]}}, chunkSteps)
	s.done, s.variables = in["done"], v.variables
	out := v.net.Decoder.speak(s, m, v.r)
	s.keep()
	return []graph.Value{out.frames, out.stops, out.alignments}
}

// refine runs the postnet over overlapping windows, so that one program serves any length.
func (v *Voice) refine(frames []float32) (audio.Spectrogram, error) {
	bands := v.net.settings.Audio.NumMels
	mel := audio.NewSpectrogram(len(frames)/bands, bands)
	in := map[string]nn.Tensor{"frames": zeros(1, postnetWindow, bands), "length": zeros(1)}
	for done := 0; done < mel.Frames; {
		first := max(0, done-postnetReach)
		length := copy(in["frames"].Data, frames[first*bands:]) / bands
		in["length"].Data[0] = float32(length)
		out, err := v.run("postnet", in, func(_ *graph.Graph, in map[string]graph.Value) []graph.Value {
			return []graph.Value{v.net.Postnet.forward(pass{}, in["frames"], pass{}.mask(in["length"], postnetWindow))}
		})
		if err != nil {
			return mel, err
		}
		if first+length < mel.Frames {
			length -= postnetReach
		}
		done += copy(mel.Data[done*bands:], out[0][(done-first)*bands:length*bands]) / bands
	}
	return mel, nil
}
