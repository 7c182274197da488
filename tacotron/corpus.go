package tacotron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/dataset"
	"github.com/syrinx-tts/syrinx/internal/ints"
	"github.com/syrinx-tts/syrinx/text"
	"github.com/syrinx-tts/syrinx/trainer"
)

// An utterance is a usable clip.
type utterance struct {
	dataset.Item
	Sentence
	dVector []float32
}

// A corpus is what a run trains and evaluates on.
type corpus struct {
	utterances []utterance // those for training first
	training   int         // how many they are
	readMel    func(mel []float32, item dataset.Item, first int) error
	tokenizer  *text.Tokenizer
	cast       *cast
}

// loadCorpus goes as far as it can past each fault, so that one pass lists them all.
func (c *Config) loadCorpus(ctx context.Context, s *trainer.Setup, processor *audio.Processor) (*corpus, error) {
	manifest, badRows := dataset.ReadManifests(c.Datasets)
	clips := slices.Concat(manifest.Train, manifest.Eval)
	if len(clips) == 0 {
		return nil, badRows
	}
	encoded, textErr := c.encode(ctx, s, clips)
	cast, castErr := c.newCast(s, clips)
	if err := errors.Join(textErr, castErr); err != nil {
		return nil, errors.Join(badRows, err)
	}
	store, prepared, err := s.Prepare(ctx, processor, dataset.StoreOptions{}, slices.Concat(clips, manifest.Rejected))
	if prepared == nil {
		return nil, errors.Join(badRows, err)
	}
	prepared.Items = slices.DeleteFunc(prepared.Items, func(item dataset.Item) bool { return item.Index >= len(clips) })
	warnOfCharacters(prepared, encoded)
	err = cmp.Or(err, c.exclude(prepared, encoded.IDs, cast))
	c.warnOfPace(prepared, encoded.IDs)
	for _, notice := range noticesOf(manifest, encoded.Dropped) {
		s.Noticef("%s", notice)
	}
	s.Describe(prepared)
	if err := errors.Join(badRows, err); err != nil {
		return nil, err
	}
	train, eval, err := c.split(prepared.Items, manifest)
	if err != nil {
		return nil, err
	}
	s.Noticef("%d clips for training and %d for evaluation, with %d symbols.", len(train), len(eval), len(encoded.Tokenizer.Table()))

	all := &corpus{training: len(train), readMel: store.ReadMel, tokenizer: encoded.Tokenizer, cast: cast}
	for _, item := range slices.Concat(train, eval) {
		speaker, dVector, _ := cast.of(item.Clip)
		all.utterances = append(all.utterances, utterance{item, Sentence{encoded.IDs[item.Index], speaker}, dVector})
	}
	return all, nil
}

// noticesOf tells of the rows and characters that were left out.
func noticesOf(manifest dataset.Manifest, dropped text.Dropped) []string {
	notices := manifest.Notes
	if len(dropped) > 0 {
		notices = append(notices, dropped.String())
	}
	return notices
}

// encode turns the transcripts into ids. A voice that is fine-tuned on its
// corpus's own symbols keeps those that it knew before, too.
func (c *Config) encode(ctx context.Context, s *trainer.Setup, clips []dataset.Clip) (text.Corpus, error) {
	if s.Previous != nil {
		return text.EncodeCorpus(ctx, c.Text, s.Previous.Symbols, transcripts(clips))
	}
	encoded, err := text.EncodeCorpus(ctx, c.Text, nil, transcripts(clips))
	if err != nil || s.Restored == nil || c.Characters != nil {
		return encoded, err
	}
	table := slices.Clone(encoded.Tokenizer.Table())
	for _, symbol := range s.Restored.Symbols {
		if !slices.Contains(table, symbol) {
			table = append(table, symbol)
		}
	}
	encoded.Tokenizer, err = text.NewTokenizer(c.Text, table)
	return encoded, err
}

func transcripts(clips []dataset.Clip) []string {
	texts := make([]string, len(clips))
	for i, clip := range clips {
		texts[i] = clip.Text
	}
	return texts
}

// Without max_audio_len, a clip is left out if it is longer than both of these.
const (
	outlierSeconds = 15
	outlierFactor  = 2.5 // times the length that nine clips in ten stay within
)

func (c *Config) exclude(prepared *dataset.Corpus, ids [][]int, cast *cast) error {
	err := prepared.Exclude(func(item dataset.Item) string {
		if _, _, lack := cast.of(item.Clip); lack != "" {
			return lack
		}
		return c.unfit(item, len(ids[item.Index]))
	})
	if err != nil || c.MaxAudioLen != math.MaxInt {
		return err
	}
	lengths := make([]int, len(prepared.Items))
	for i, item := range prepared.Items {
		lengths[i] = item.Frames
	}
	slices.Sort(lengths)
	limit := max(c.frames(outlierSeconds), int(outlierFactor*float64(lengths[(len(lengths)-1)*9/10])))
	return prepared.Exclude(func(item dataset.Item) string {
		if item.Frames > limit {
			return "far longer than the rest (split such clips, or set max_audio_len to keep them)"
		}
		return ""
	})
}

// unfit returns why a clip with so many symbols cannot be used, or "".
func (c *Config) unfit(item dataset.Item, symbols int) string {
	// Above r 2, a step is meant to cover more than one symbol.
	steps := ints.CeilDiv(item.Frames, min(c.stageAt(math.MaxInt, 1).r, 2))
	if c.AddBlank {
		steps *= 2 // a blank takes no time
	}
	switch characters := utf8.RuneCountInString(item.Text); {
	case symbols == 0:
		return "with nothing to say"
	case characters < c.MinTextLen:
		return fmt.Sprintf("shorter than min_text_len %d", c.MinTextLen)
	case characters > c.MaxTextLen:
		return fmt.Sprintf("longer than max_text_len %d", c.MaxTextLen)
	case item.Samples < c.MinAudioLen:
		return fmt.Sprintf("shorter than min_audio_len %d", c.MinAudioLen)
	case item.Samples > c.MaxAudioLen:
		return fmt.Sprintf("longer than max_audio_len %d", c.MaxAudioLen)
	case steps < symbols:
		return "too short for the transcript (fewer decoder steps than symbols)"
	}
	return ""
}

// split holds out the clips of meta_file_val, if there are any, or else a share.
func (c *Config) split(items []dataset.Item, manifest dataset.Manifest) (train, eval []dataset.Item, err error) {
	if len(manifest.Eval) == 0 {
		if !c.RunEval {
			return items, nil, nil
		}
		return dataset.Split(items, c.EvalSplitSize, c.EvalSplitMaxSize)
	}
	for _, item := range items {
		if item.Index < len(manifest.Train) {
			train = append(train, item)
		} else {
			eval = append(eval, item)
		}
	}
	if len(train) == 0 {
		return nil, nil, errors.New("every clip of meta_file_train was excluded, for the reasons above")
	}
	return train, eval, nil
}
