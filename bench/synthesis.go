package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
	"github.com/syrinx-tts/syrinx/tacotron"
	"github.com/syrinx-tts/syrinx/vocoder"
)

// synthesise times 800 frames on a GPU, in this process: a command would take far longer to start than to speak.
func (b *bench) synthesise(w workload) (r result, err error) {
	stop, err := watchGPU()
	if err != nil {
		return r, err
	}
	device, err := cuda.New(cuda.Options{})
	if err != nil {
		stop()
		return r, err
	}
	defer device.Close()
	defer func() { r.PeakMiB = stop() }()
	open := openVocoder
	if w.samples == 0 {
		open = openVoice
	}
	speak, err := open(device, b.folder(w))
	if err != nil {
		return r, err
	}
	var times []float64
	for range warmUp + b.runs {
		start := time.Now()
		if err := speak(); err != nil {
			return r, err
		}
		times = append(times, time.Since(start).Seconds()*1000)
	}
	r.Milliseconds = median(times[warmUp:])
	return r, nil
}

func openVocoder(device graph.Device, path string) (speak func() error, err error) {
	v, err := vocoder.Open(device, path, nil)
	mel := noiseMel()
	return func() error {
		_, err := v.Vocode(context.Background(), mel, 0)
		return err
	}, err
}

func openVoice(device graph.Device, path string) (speak func() error, err error) {
	voice, err := tacotron.Open(device, path, nil)
	sentence := []tacotron.Sentence{{IDs: slices.Repeat([]int{1}, 160)}}
	return func() error {
		speech, err := voice.Speak(context.Background(), sentence, 0)
		if err == nil && speech[0].Mel.Frames != spokenFrames {
			return fmt.Errorf("the voice stopped after %d of %d frames", speech[0].Mel.Frames, spokenFrames)
		}
		return err
	}, err
}
