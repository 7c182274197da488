package cuda

import (
	"maps"

	"github.com/syrinx-tts/syrinx/internal/backend/cuda/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
)

// translate rewrites the plan into steps that the GPU can run.
func (p *program) translate() error {
	var hoisted []compile.Step
	for _, list := range []*[]compile.Step{&p.plan.Steps, &p.plan.Setup} {
		r := &router{Device: p.device, made: bufferSet{}, used: bufferSet{}}
		if !r.debug.noMerge {
			*list = r.claimProducts(*list)
		}
		steps, err := r.route(*list)
		if err != nil {
			return err
		}
		maps.Copy(p.halves, r.chooseHalves(steps))
		steps, more := addTwins(steps, p.halves, list == &p.plan.Steps)
		steps = absorbIntoConvolutions(steps)
		if !r.debug.noMerge {
			kernel.MergeLoops(steps, p.halves)
		}
		*list, hoisted = generate(append(steps, hoisted...), p.halves), more
		if !r.debug.noBatch {
			*list = kernel.Batch(*list, p.halves)
		}
	}
	return nil
}

// generate replaces the Generators and Gathers by launches of kernels.
func generate(steps []compile.Step, halves kernel.Halves) []compile.Step {
	return rewrite(steps, func(step compile.Step) []compile.Step {
		switch step := step.(type) {
		case kernel.Generator:
			return asSteps(step.Launches(halves))
		case *compile.Gather:
			return []compile.Step{kernel.Gather(step, halves)}
		}
		return []compile.Step{step}
	})
}

// rewrite replaces each step, in loops too, by what f returns for it.
func rewrite(steps []compile.Step, f func(compile.Step) []compile.Step) []compile.Step {
	var result []compile.Step
	for _, step := range steps {
		if loop, ok := step.(*compile.Loop); ok {
			loop.Body = rewrite(loop.Body, f)
			result = append(result, loop)
		} else {
			result = append(result, f(step)...)
		}
	}
	return result
}

// flatten lists the steps with each loop replaced by its body.
func flatten(steps ...compile.Step) []compile.Step {
	var result []compile.Step
	for _, step := range steps {
		if loop, ok := step.(*compile.Loop); ok {
			result = append(result, loop.Body...)
		} else {
			result = append(result, step)
		}
	}
	return result
}
