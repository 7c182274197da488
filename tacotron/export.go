package tacotron

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/syrinx-tts/syrinx/audio"
	"github.com/syrinx-tts/syrinx/dataset"
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// Export says which clips' mels to predict, and where they go.
type Export struct {
	Sources []dataset.Source
	Dir     string // a vocoder's feature_path
	Seed    uint64
	// Convert, if set, puts each mel on the vocoder's scale.
	Convert func(audio.Spectrogram) audio.Spectrogram
	// Progress, if set, is called after each batch.
	Progress func(done, total int)
}

// ExportMels writes each clip's teacher-forced mel, frame for frame with its
// trimmed audio, under the name from dataset.MelNames, for a vocoder to train on. It returns how
// many it wrote, and notices that name whatever it left out.
func (v *Voice) ExportMels(ctx context.Context, e Export) (written int, notices []string, err error) {
	all, notices, err := v.readCorpus(ctx, e.Sources)
	if err != nil {
		return 0, nil, err
	}
	clips := make([]dataset.Clip, len(all.utterances))
	for i, u := range all.utterances {
		clips[i] = u.Clip
	}
	names := dataset.MelNames(clips)
	for batch := range slices.Chunk(all.utterances, BatchSize) {
		if err := ctx.Err(); err != nil {
			return written, notices, err
		}
		mels, err := v.predict(all, batch, e.Seed)
		if err != nil {
			return written, notices, err
		}
		for _, mel := range mels {
			if err := e.write(names[written], mel); err != nil {
				return written, notices, err
			}
			written++
		}
		if e.Progress != nil {
			e.Progress(written, len(all.utterances))
		}
	}
	return written, notices, nil
}

func (e Export) write(name string, mel audio.Spectrogram) error {
	path := filepath.Join(e.Dir, filepath.FromSlash(name)+".npy")
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if e.Convert != nil {
		mel = e.Convert(mel)
	}
	return audio.WriteMel(path, mel)
}

// readCorpus prepares the clips that the voice can say, shortest first.
func (v *Voice) readCorpus(ctx context.Context, sources []dataset.Source) (*corpus, []string, error) {
	manifest, err := dataset.ReadManifests(sources)
	if err != nil {
		return nil, nil, err
	}
	clips, cast := slices.Concat(manifest.Train, manifest.Eval), &cast{names: v.Speakers}
	ids, dropped, err := v.Tokenizer.Encode(ctx, transcripts(clips))
	if err != nil {
		return nil, nil, err
	}
	store, err := dataset.NewStore(v.Processor, dataset.StoreOptions{})
	if err != nil {
		return nil, nil, err
	}
	prepared, err := store.Prepare(ctx, clips)
	if err != nil {
		return nil, nil, err
	}
	all := &corpus{readMel: store.ReadMel}
	err = prepared.Exclude(func(item dataset.Item) string {
		speaker, _, lack := cast.of(item.Clip)
		switch {
		case lack != "":
			return lack
		case len(ids[item.Index]) == 0 || len(ids[item.Index]) > MaxSymbols:
			return fmt.Sprintf("with no symbols or more than %d", MaxSymbols)
		}
		all.utterances = append(all.utterances, utterance{Item: item, Sentence: Sentence{ids[item.Index], speaker}})
		return ""
	})
	slices.SortStableFunc(all.utterances, func(a, b utterance) int { return cmp.Compare(a.Frames, b.Frames) })
	return all, append(noticesOf(manifest, dropped), prepared.Notices()...), err
}

// predict returns the teacher-forced mels of a batch.
func (v *Voice) predict(all *corpus, batch []utterance, seed uint64) ([]audio.Spectrogram, error) {
	rows := slices.Concat(batch, slices.Repeat(batch[:1], ints.PowerOfTwo(len(batch))-len(batch)))
	fit, keys, bands := bucket{}, zeros(len(rows)), v.net.settings.Audio.NumMels
	for i, u := range rows {
		fit = bucket{max(fit.frames, paddedLength(u.Frames)), max(fit.symbols, paddedLength(len(u.IDs)))}
		keys.Data[i] = u.randomKey(seed)
	}
	in, err := all.lessonInputs(rows, fit, v.r, 0, bands)
	if err != nil {
		return nil, err
	}
	in["keys"] = keys
	out, err := v.run("teach", in, func(_ *graph.Graph, in map[string]graph.Value) []graph.Value {
		l := v.net.newLesson(in, v.r)
		return []graph.Value{v.net.teach(pass{random: graph.Random{Keys: in["keys"]}}, l.script, l.mel, l.frames, l.r).refined}
	})
	if err != nil {
		return nil, err
	}
	mels := make([]audio.Spectrogram, len(batch))
	for i, u := range batch {
		mels[i] = audio.NewSpectrogram(u.Frames, bands)
		copy(mels[i].Data, out[0][i*len(out[0])/len(rows):])
	}
	return mels, nil
}
