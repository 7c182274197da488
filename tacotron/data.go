package tacotron

import (
	"cmp"
	"slices"

	"github.com/syrinx-tts/syrinx/dataset"
	"github.com/syrinx-tts/syrinx/internal/ints"
	"github.com/syrinx-tts/syrinx/nn"
	"github.com/syrinx-tts/syrinx/trainer"
)

// data implements trainer.Data. Items are indices into the corpus's utterances.
type data struct {
	*corpus
	config  *Config
	workers int
	buckets []bucket // for training
	evalFit bucket   // for all of the evaluation
	decoys  map[int]int
}

func newData(c *Config, all *corpus, workers int) *data {
	d := &data{corpus: all, config: c, workers: workers, buckets: newBuckets(all.utterances[:all.training]), decoys: all.findDecoys()}
	for item, decoy := range d.decoys {
		d.evalFit.frames = max(d.evalFit.frames, all.utterances[item].Frames)
		d.evalFit.symbols = max(d.evalFit.symbols, len(all.utterances[item].IDs), len(all.utterances[decoy].IDs))
	}
	return d
}

// Epoch ends early where gradual training changes the batch size.
func (d *data) Epoch(epoch, step int) [][]int {
	lengths := make([]int, d.training)
	for i := range lengths {
		lengths[i] = d.utterances[i].Frames
	}
	size := d.config.stageAt(step, d.workers).batch
	batches := dataset.BucketedBatches(lengths, size, d.config.Seed, epoch)
	for i := range batches {
		if d.config.stageAt(step+i, d.workers).batch != size {
			return batches[:i]
		}
	}
	return batches
}

func (d *data) HeldOut() [][]int {
	return slices.Collect(slices.Chunk(indices(len(d.utterances))[d.training:], d.config.EvalBatchSize))
}

func (d *data) Largest() map[int][]int {
	longest := indices(d.training)
	slices.SortStableFunc(longest, func(a, b int) int { return cmp.Compare(d.utterances[b].Frames, d.utterances[a].Frames) })
	largest := map[int][]int{}
	for _, s := range d.config.stages(d.workers) {
		largest[s.first] = longest[:min(s.batch, len(longest))]
	}
	return largest
}

func (d *data) Name(item int) string { return d.utterances[item].ID }

func indices(n int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = i
	}
	return list
}

func (d *data) Load(s trainer.Share) (trainer.Inputs, error) {
	r, fit := d.config.stageAt(s.Step, d.workers).r, d.evalFit
	if s.Training {
		fit = d.bucketOf(s.Global)
	}
	rows, decoys := make([]utterance, len(s.Rows)), make([]Sentence, len(s.Rows))
	for i, item := range s.Rows {
		rows[i], decoys[i] = d.utterances[item], d.utterances[d.decoys[item]].Sentence
	}
	tensors, err := d.lessonInputs(rows, fit, r, d.config.TailSteps, d.config.Audio.NumMels)
	if err == nil && !s.Training {
		tensors["decoy ids"], tensors["decoy lengths"], _ = sentenceInputs(decoys, fit.symbols)
	}
	return trainer.Inputs{Tensors: tensors, Variant: r}, err
}

func (d *data) bucketOf(items []int) bucket {
	longest := 0
	for _, item := range items {
		longest = max(longest, d.utterances[item].Frames)
	}
	return d.buckets[slices.IndexFunc(d.buckets, func(b bucket) bool { return b.frames >= longest })]
}

// lessonInputs reads the tensors that newLesson takes.
func (c *corpus) lessonInputs(rows []utterance, fit bucket, r, tailSteps, bands int) (map[string]nn.Tensor, error) {
	length := ints.RoundUp(fit.frames, r) + tailSteps*r
	mel, frames, spoken := zeros(len(rows), length, bands), zeros(len(rows)), zeros(len(rows))
	sentences := make([]Sentence, len(rows))
	var dVectors []float32
	for i, u := range rows {
		row, counted := mel.Data[i*length*bands:], u.Frames+tailSteps*r
		if err := c.readMel(row[:u.Frames*bands], u.Item, 0); err != nil {
			return nil, err
		}
		for t := u.Frames; t < counted; t++ {
			copy(row[t*bands:], row[(t-1)*bands:t*bands])
		}
		frames.Data[i], spoken.Data[i] = float32(counted), float32(ints.CeilDiv(u.Frames, r))
		sentences[i], dVectors = u.Sentence, append(dVectors, u.dVector...)
	}
	tensors := map[string]nn.Tensor{"mel": mel, "frames": frames, "spoken": spoken}
	tensors["ids"], tensors["lengths"], tensors["speakers"] = sentenceInputs(sentences, fit.symbols)
	if dVectors != nil {
		tensors["d-vectors"] = nn.Tensor{Shape: []int{len(rows), len(dVectors) / len(rows)}, Data: dVectors}
	}
	return tensors, nil
}

// sentenceInputs pads sentences to a length.
func sentenceInputs(sentences []Sentence, length int) (ids, lengths, speakers nn.Tensor) {
	ids, lengths, speakers = zeros(len(sentences), length), zeros(len(sentences)), zeros(len(sentences))
	for i, s := range sentences {
		for j, id := range s.IDs {
			ids.Data[i*length+j] = float32(id)
		}
		lengths.Data[i], speakers.Data[i] = float32(len(s.IDs)), float32(s.Speaker)
	}
	return ids, lengths, speakers
}

func zeros(shape ...int) nn.Tensor {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return nn.Tensor{Shape: shape, Data: make([]float32, size)}
}
