package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/fakegpu"
)

// emulate gives the commands GPUs of 80 GiB that compute nothing.
func (b *bench) emulate() error {
	environment, err := fakegpu.Write(filepath.Join(b.dir, "gpu"), b.workers)
	for name, value := range environment {
		b.environment = append(b.environment, name+"="+value)
	}
	b.gpu, b.environment = true, append(b.environment, "SYRINX_CACHE="+b.dir, fakegpu.Dry+"=1", fmt.Sprint(fakegpu.Memory, "=", 80<<30))
	return err
}

// plan prints the plans of a training step, and of synthesis with the model that it leaves.
func (b *bench) plan(w workload) error {
	args, err := b.training(w, 2)
	if err != nil {
		return err
	}
	plans, err := b.plans("bin/distribute", args...)
	if err != nil {
		return err
	}
	fmt.Printf("== %s: training\n%s", w.name, plans[0]) // the others make samples
	if args, err = b.synthesis(w); err != nil {
		return err
	}
	plans, err = b.plans("bin/tts", args...)
	fmt.Printf("== %s: synthesis\n%s", w.name, strings.Join(plans, ""))
	return err
}

// plans runs a command, and returns the plan of each program that it ran.
func (b *bench) plans(name string, args ...string) ([]string, error) {
	var stderr strings.Builder
	command := b.under("plan").command(name, args...)
	command.Stderr = &stderr
	// An untrained voice never stops, which tts reports after it has done all its work.
	if err := command.Run(); err != nil && !strings.Contains(stderr.String(), "hit its step limit") {
		return nil, fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	const heading = "Plan: "
	plans := strings.Split(strings.ReplaceAll(stderr.String(), "worker 0: ", ""), heading)[1:]
	if len(plans) == 0 {
		return nil, fmt.Errorf("%s printed no plan\n%s", command, &stderr)
	}
	for i := range plans {
		plans[i] = heading + plans[i]
	}
	return plans, nil
}
