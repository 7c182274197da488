package synth

import (
	"context"
	"errors"
	"fmt"

	"github.com/syrinx-tts/syrinx/tacotron"
	"github.com/syrinx-tts/syrinx/text"
)

// ErrNothingToSay is the error for a text without a letter or digit that the voice can read.
var ErrNothingToSay = errors.New("there is nothing to say")

// Prompt is a text of any length.
type Prompt struct {
	Text    string
	Speaker string // needed if the voice has several
	Origin  string // if set, such as to file:line, it starts every message about the prompt
}

func (p Prompt) locate(err error) error {
	if p.Origin == "" {
		return err
	}
	return fmt.Errorf("%s: %w", p.Origin, err)
}

// Script is prompts that have been checked and encoded, ready to be spoken.
type Script struct {
	// Dropped holds the characters that the voice has no symbol for. Show it
	// to the user unless it is empty.
	Dropped text.Dropped

	synthesizer *Synthesizer
	prompts     []Prompt
	pieces      []piece
}

// A piece is what is decoded in one go: a sentence, or a part of a long one.
type piece struct {
	tacotron.Sentence
	prompt int
	text   string
	last   bool // of its prompt
}

// Prepare encodes prompts for Script.Speak. Any fault in them is found here,
// before there is audio; the error names every prompt with nothing to say.
func (s *Synthesizer) Prepare(ctx context.Context, prompts ...Prompt) (*Script, error) {
	var pieces []piece
	var texts []string
	for i, prompt := range prompts {
		speaker, err := s.speakerID(prompt.Speaker)
		if err != nil {
			return nil, err
		}
		for _, part := range text.Split(prompt.Text, s.pieceLimit) {
			pieces = append(pieces, piece{Speaker: speaker, prompt: i, text: part})
			texts = append(texts, part)
		}
	}
	ids, dropped, err := s.voice.Tokenizer.Encode(ctx, texts)
	if err != nil {
		return nil, err
	}
	script := &Script{Dropped: dropped, synthesizer: s, prompts: prompts, pieces: pieces[:0]}
	for i, p := range pieces {
		if p.IDs = ids[i]; p.IDs != nil {
			script.pieces = append(script.pieces, p)
		}
	}
	if err := script.markEnds(); err != nil {
		return nil, err
	}
	return script, nil
}

// markEnds finds each prompt's last piece, and names the prompts that have none.
func (s *Script) markEnds() error {
	lasts := make([]*piece, len(s.prompts))
	for i, p := range s.pieces {
		lasts[p.prompt] = &s.pieces[i]
	}
	var faults []error
	for i, prompt := range s.prompts {
		if lasts[i] != nil {
			lasts[i].last = true
			continue
		}
		lack := "it has no letters or digits"
		if text.Speakable(prompt.Text) {
			lack = "the voice has no symbol for any of its letters or digits; write it in words, in the voice's alphabet"
		}
		faults = append(faults, prompt.locate(fmt.Errorf("%w in %.60q: %s", ErrNothingToSay, prompt.Text, lack)))
	}
	return errors.Join(faults...)
}

// longestPiece is the most characters that the voice can be trusted with: no
// more than it was trained on, and few enough to end within its step limit.
func (s *Synthesizer) longestPiece() (int, error) {
	const (
		shortest, longest = 20, 200 // the clips of a usual corpus reach the second
		slowSpeech        = 10      // characters a second
	)
	trained := longest
	if err := s.model.Doc.DecodeKey("max_text_len", &trained); err != nil {
		return 0, err
	}
	seconds := float64(s.voice.MaxFrames()) * float64(s.voice.Processor.Hop()) / float64(s.SampleRate())
	return max(shortest, min(trained, int(min(longest, slowSpeech*seconds)))), nil
}
