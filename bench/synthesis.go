package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/device"
	"github.com/syrinx-tts/syrinx/tacotron"
	"github.com/syrinx-tts/syrinx/vocoder"
)

// synthesise times 800 frames once warm, as the baseline does, in a process of its own for the sake of its memory.
func (b *bench) synthesise(w workload) (r result, err error) {
	self, err := os.Executable()
	if err != nil {
		return r, err
	}
	output, peak, err := b.execute(self, "-runs", fmt.Sprint(b.runs), "-speak", b.folder(w), w.name)
	if err != nil {
		return r, err
	}
	r.PeakMiB = peak
	_, err = fmt.Sscan(string(output), &r.Milliseconds)
	return r, err
}

// speak prints the median milliseconds that the model in a folder takes.
func (b *bench) speak(folder, name string) error {
	device, err := device.Open(device.Options{HalfWeights: true, Borrow: func(*graph.Variable) bool { return true }}) // as tts does
	if err != nil {
		return err
	}
	defer device.Close()
	open := openVocoder
	if strings.HasPrefix(name, "tacotron2") {
		open = openVoice
	}
	speak, err := open(device, folder)
	if err != nil {
		return err
	}
	var times []float64
	for range warmUp + b.runs {
		start := time.Now()
		if err := speak(); err != nil {
			return err
		}
		times = append(times, time.Since(start).Seconds()*1000)
	}
	fmt.Println(median(times[warmUp:]))
	return nil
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
