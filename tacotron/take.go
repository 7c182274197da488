package tacotron

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/ints"
)

// How long, in seconds, decoding goes on if the stop output never fires.
const (
	lingerOnLast    = 0.4  // with attention on the last symbol
	lingerPerSymbol = 0.25 // more, for each symbol that counts as near the end, with attention stalled there
	leastTime       = 1    // on top of the bound that a sentence's length sets
)

// A take gathers one sentence's decoder steps, and decides where it ends.
type take struct {
	Sentence
	frames, alignment []float32
	steps             int

	settings *Settings
	r, limit int // limit is in steps
	// place follows the peak of attention, but forwards only at the pace of
	// speech, so that a glance at the end is not taken for arriving there.
	place, furthest int
	nearEnd, onLast int // frames since place last got further, once near the end; and with it on the last symbol
	ended           bool
}

func (v *Voice) newTake(s Sentence) *take {
	settings := v.net.settings
	frames := int(v.framesPerSymbol*float64(len(s.IDs))) + settings.frames(leastTime)
	return &take{Sentence: s, settings: settings, r: v.r, limit: min(settings.MaxDecoderSteps, ints.CeilDiv(frames, v.r))}
}

func (t *take) going() bool { return !t.ended && t.steps < t.limit }

func (t *take) truncated() bool { return !t.ended }

// add records a step: its frames, its stop logit and its attention weights.
func (t *take) add(frames []float32, stop float32, weights []float32) {
	t.frames, t.alignment, t.steps = append(t.frames, frames...), append(t.alignment, weights...), t.steps+1

	last := len(weights) - 1
	near := 3 + last/32 // some voices never attend to final punctuation
	if t.settings.AddBlank {
		near += 3
	}
	t.place = min(slices.Index(weights, slices.Max(weights)), t.place+max(4, t.r))
	if t.place > t.furthest { // slow speech is not a stall
		t.furthest, t.nearEnd = t.place, 0
	}
	if t.nearEnd > 0 || t.place >= last-near {
		t.nearEnd += t.r
	}
	if t.place == last {
		t.onLast += t.r
	}
	stopped := t.settings.Stopnet && stop > 0 && t.nearEnd > 0 && t.steps > 1
	t.ended = stopped || t.onLast >= t.settings.frames(lingerOnLast) ||
		t.nearEnd >= t.settings.frames(lingerOnLast+lingerPerSymbol*float64(near))
}
