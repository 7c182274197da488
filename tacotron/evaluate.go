package tacotron

import (
	"cmp"
	"math"
	"slices"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/ints"
	"github.com/syrinx-tts/syrinx/trainer"
)

// Evaluate gives the losses and the alignment score.
//
// A diagonal picture proves little, as the guide draws one whatever the text
// says. So each clip is also predicted from a decoy, another clip's text, and
// the score is the share of the speech in which its own text does better, less the
// share in which the decoy does: about 0 unless the decoder reads the text at
// the right place, and 1 at best.
func (m *model) Evaluate(g *graph.Graph, b trainer.Batch) []trainer.Term {
	p, l := passOf(b), m.net.newLesson(b.Inputs, b.Variant.(int))
	out := m.net.teach(p, l.script, l.mel, l.frames, l.r)
	decoy := m.net.encode(p, script{b.Inputs["decoy ids"], b.Inputs["decoy lengths"], l.speaker})
	misled := m.net.Decoder.teach(p, decoy, l.mel, l.frames, l.r)

	// With the guide fully faded, the losses of all evaluations compare.
	terms := m.config.terms(l, out, g.Scalar(float64(m.config.GuideFadeSteps)))
	return settle(b, append(terms, term{name: "alignment", mean: advantage(l, out.frames, misled.frames)}))
}

// stretchFrames is about a syllable. Single frames follow too closely from the
// ones before to show whether the text helps.
const stretchFrames = 16

// advantage is 1 for a stretch of speech in which a is nearer to the truth than
// b, and -1 for the reverse.
func advantage(l lesson, a, b graph.Value) mean {
	defer a.Graph().Exact()()
	length, spoken := ints.RoundUp(a.Dim(1), stretchFrames), l.spoken.Scale(float64(l.r)).Min(l.frames)
	lead := b.Sub(l.mel).Abs().Sub(a.Sub(l.mel).Abs()).Masked(pass{}.mask(spoken, a.Dim(1)))
	lead = lead.Pad(1, 0, length-a.Dim(1)).Reshape(a.Dim(0), length/stretchFrames, -1).Sum(2)
	zero := a.Graph().Scalar(0)
	return meanOver(zero.Less(lead).Sub(lead.Less(zero)), pass{}.stepMask(spoken, lead.Dim(1), stretchFrames))
}

// findDecoys pairs each held-out item with one whose text is another, of about
// the same length. Where there is none, the item is its own decoy.
func (c *corpus) findDecoys() map[int]int {
	order := indices(len(c.utterances))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(c.utterances[a].IDs), len(c.utterances[b].IDs)) })
	decoys := map[int]int{}
	for place, item := range order {
		if item < c.training {
			continue
		}
		decoys[item] = item
		for distance := 1; distance < len(order) && decoys[item] == item; distance++ {
			for _, near := range []int{place + distance, place - distance} {
				if near >= 0 && near < len(order) && !slices.Equal(c.utterances[order[near]].IDs, c.utterances[item].IDs) {
					decoys[item] = order[near]
				}
			}
		}
	}
	return decoys
}

// alignedScore is the alignment score from which attention counts as formed.
const alignedScore = 0.4

// luckyScore is three deviations of the score that chance gives on so much held-out speech.
func (c *corpus) luckyScore() float64 {
	stretches := 0
	for _, u := range c.utterances[c.training:] {
		stretches += ints.CeilDiv(u.Frames, stretchFrames)
	}
	return 3 / math.Sqrt(float64(stretches))
}

// watchAlignment says when attention has formed, and warns while it is overdue.
func (m *model) watchAlignment(log trainer.Logger, step int, measures map[string]float64) {
	score, wasAligned := measures["alignment"], m.aligned
	m.aligned = score >= max(alignedScore, m.data.luckyScore())
	switch {
	case m.aligned && !wasAligned:
		log.Noticef("Attention has formed: the alignment score on held-out clips is %.2f at step %d.", score, step)
	case score < alignedScore && step >= m.config.AlignByStep:
		log.Noticef("Warning: attention is not forming. The alignment score on held-out clips is %.2f at step %d, and should be above %.1f. "+
			"Likely causes: transcripts that do not match their clips; long silences or noise in the clips; "+
			"too little speech (under an hour, start from another voice with --restore_path); %s.",
			score, step, alignedScore, m.slowSetting(step))
	}
}

// slowSetting names the setting that is most likely to hold attention back.
func (m *model) slowSetting(step int) string {
	switch c := m.config; {
	case c.SchedulerAfterEpoch && c.Scheduler != nil:
		return "scheduler_after_epoch, under which a warm-up lasts for that many epochs"
	case c.GAAlpha == nil && c.GuideAlpha == 0 || c.GAAlpha != nil && *c.GAAlpha == 0:
		return "guided attention being switched off"
	case c.stageAt(step, m.data.workers).batch < 16:
		return "a batch of fewer than 16 clips"
	}
	return "a low lr or a small r"
}
