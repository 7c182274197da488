package synth

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/tacotron"
)

const (
	// lookahead is how many pieces are decoded before the first is heard. Among
	// them, those of like length share a batch.
	lookahead = 4 * tacotron.BatchSize
	// pauseSeconds is the silence between two pieces of a prompt.
	pauseSeconds = 0.25
	// fastest is twice the letters a second of a very quick speaker.
	fastest = 50
)

// ErrStepLimit is the error for a sentence whose decoding was stopped before it reached the end of the text.
var ErrStepLimit = errors.New("the decoder hit its step limit")

// Sentence is a stretch of audio. Those of a prompt, joined, are its speech.
type Sentence struct {
	Prompt  int // an index into the prompts given to Prepare
	Text    string
	Samples []float32 // within ±1, and the callback's to keep; all but a prompt's last end in a pause
	Last    bool      // of its prompt
	Warning string    // for the user, if the audio is too short to hold the text
}

// Speak hands the audio to emit, sentence by sentence and in order. It stops at
// emit's first error, and soon after ctx ends. A slow emit holds up no other call.
//
// A sentence that hits the step limit is emitted as far as it got, and so are all
// others. The error then matches ErrStepLimit, and names each such sentence.
func (s *Script) Speak(ctx context.Context, seed uint64, emit func(Sentence) error) error {
	return s.speak(ctx, seed, lookahead, emit)
}

// Stream is Speak for a listener who is waiting. It decodes one sentence at a
// time, so the first comes sooner and concurrent calls take short turns, but
// the whole takes longer.
func (s *Script) Stream(ctx context.Context, seed uint64, emit func(Sentence) error) error {
	return s.speak(ctx, seed, 1, emit)
}

func (s *Script) speak(ctx context.Context, seed uint64, ahead int, emit func(Sentence) error) error {
	var cut []error
	for pieces := range slices.Chunk(s.pieces, ahead) {
		speeches, err := s.synthesizer.decode(ctx, pieces, seed)
		if err != nil {
			return err
		}
		if err := s.synthesizer.render(ctx, pieces, speeches, seed, emit); err != nil {
			return err
		}
		for i, p := range pieces {
			if speeches[i].Truncated {
				cut = append(cut, s.prompts[p.prompt].locate(fmt.Errorf("%w in %q", ErrStepLimit, p.text)))
			}
		}
	}
	return errors.Join(cut...)
}

// WarmUp speaks a few symbols to no one, so that the first real sentence does not wait for the weights to be laid out.
func (s *Synthesizer) WarmUp(ctx context.Context) error {
	const symbols = 16
	script := Script{synthesizer: s, prompts: []Prompt{{}}, pieces: []piece{{IDs: make([]int, symbols)}}}
	if err := script.Stream(ctx, 0, func(Sentence) error { return nil }); !errors.Is(err, ErrStepLimit) {
		return err
	}
	return nil
}

func (s *Synthesizer) decode(ctx context.Context, pieces []piece, seed uint64) (speeches []tacotron.Speech, err error) {
	sentences := make([]tacotron.Sentence, len(pieces))
	for i, p := range pieces {
		sentences[i] = p.Sentence
	}
	err = s.turn.take(ctx, func() error {
		speeches, err = s.voice.Speak(ctx, sentences, seed)
		return err
	})
	return speeches, err
}

// render makes the audio of as many pieces at once as there are cores, since Griffin-Lim uses only one.
func (s *Synthesizer) render(ctx context.Context, pieces []piece, speeches []tacotron.Speech, seed uint64, emit func(Sentence) error) error {
	for len(pieces) > 0 {
		sentences := make([]Sentence, min(len(pieces), runtime.GOMAXPROCS(0)))
		var group errgroup.Group
		for i := range sentences {
			group.Go(func() (err error) {
				sentences[i], err = s.sentence(ctx, pieces[i], speeches[i].Mel, seed)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, sentence := range sentences {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := emit(sentence); err != nil {
				return err
			}
		}
		pieces, speeches = pieces[len(sentences):], speeches[len(sentences):]
	}
	return nil
}

func (s *Synthesizer) sentence(ctx context.Context, p piece, mel audio.Spectrogram, seed uint64) (Sentence, error) {
	if err := checkFinite(mel.Data, s.model.Path); err != nil {
		return Sentence{}, err
	}
	samples, err := s.waveform(ctx, mel, seed)
	if err != nil {
		return Sentence{}, err
	}
	setLevel(samples, s.SampleRate())
	warning := hurried(p.text, float64(len(samples))/float64(s.SampleRate()))
	if !p.last {
		samples = append(samples, make([]float32, int(pauseSeconds*float64(s.SampleRate())))...)
	}
	return Sentence{Prompt: p.prompt, Text: p.text, Samples: samples, Last: p.last, Warning: warning}, nil
}

// hurried describes a sentence whose attention must have jumped to the end, or else returns "".
func hurried(text string, seconds float64) string {
	letters := 0
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			letters++
		}
	}
	if float64(letters) <= fastest*seconds {
		return ""
	}
	return fmt.Sprintf("%q took only %.2f s, so the voice skipped some of it; train it longer, or try another seed", text, seconds)
}

func (s *Synthesizer) waveform(ctx context.Context, mel audio.Spectrogram, seed uint64) ([]float32, error) {
	if s.vocoder == nil {
		samples := s.voice.Processor.GriffinLim(mel, seed)
		return samples, checkFinite(samples, s.model.Path)
	}
	samples := make([]float32, 0, mel.Frames*s.voice.Processor.Hop())
	err := s.vocoder.Vocode(ctx, s.converter.Convert(mel), seed, func(chunk []float32) error {
		samples = append(samples, chunk...)
		return checkFinite(chunk, s.vocoder.Path())
	})
	return samples, err
}

func checkFinite(values []float32, modelPath string) error {
	for _, x := range values {
		if !(math.Abs(float64(x)) <= math.MaxFloat32) {
			return fmt.Errorf("%s produces %g, so its training has probably diverged; try an earlier checkpoint", modelPath, x)
		}
	}
	return nil
}
