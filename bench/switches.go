package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda"
)

var debugVariable, debugWords = cuda.Switches()

// Step 3 is a replay. Its norms must be the same to the last digit under linear, serial and tight, which only change
// the order of launches, and close under the other switches.
const stepHeading = "| Model | Job | ms | MiB | Gradient norms at step 3 |\n|---|---|---|---|---|"

// under returns a bench whose commands have more debugging switches on.
func (b *bench) under(words string) *bench {
	other := *b
	other.environment = append(slices.Clip(b.environment), debugVariable+"="+os.Getenv(debugVariable)+","+words)
	return &other
}

func (b *bench) timeAlone(w workload) error {
	if err := b.timeUnder(w, ""); err != nil || w.r > 1 {
		return err
	}
	ours, err := b.synthesise(w)
	if err == nil {
		fmt.Printf("| %s | infer | %.2f | %d | |\n", w.name, ours.Milliseconds, ours.PeakMiB)
	}
	return err
}

func (b *bench) trySwitches(w workload) error {
	err := b.timeUnder(w, "")
	for _, words := range strings.Fields(b.words) {
		err = errors.Join(err, b.timeUnder(w, words))
	}
	return err
}

func (b *bench) timeUnder(w workload, words string) error {
	ours, err := b.under(words).train(w)
	if err != nil {
		fmt.Printf("| %s | train %s | failed | | |\n", w.name, words)
		return err
	}
	var norms []string
	for _, name := range slices.Sorted(maps.Keys(ours.metrics)) {
		if strings.HasPrefix(name, "grad_norm") {
			norms = append(norms, fmt.Sprint(ours.metrics[name]))
		}
	}
	fmt.Printf("| %s | train %s | %.2f | %d | %s |\n", w.name, words, ours.Milliseconds, ours.PeakMiB, strings.Join(norms, ", "))
	return nil
}
