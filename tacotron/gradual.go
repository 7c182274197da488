package tacotron

import "github.com/syrinx-tts/syrinx/internal/ints"

// A stage is a stretch of gradual training.
type stage struct {
	first    int // its first step
	r, batch int // the batch is global
}

// stages lists the stages in order. As in Coqui, a row's steps are shared out
// among the workers and its batch size is per worker; under global_batch_size
// both are global.
func (c *Config) stages(workers int) []stage {
	batch := c.GlobalBatch(workers)
	if len(c.GradualTraining) == 0 {
		return []stage{{1, c.R, batch}}
	}
	if c.GlobalBatchSize > 0 {
		workers = 1
	}
	stages := make([]stage, len(c.GradualTraining))
	for i, row := range c.GradualTraining {
		stages[i] = stage{ints.CeilDiv(row[0], workers) + 1, row[1], batch}
		if len(row) > 2 {
			stages[i].batch = row[2] * workers
		}
	}
	return stages
}

func (c *Config) stageAt(step, workers int) stage {
	stages := c.stages(workers)
	current := stages[0]
	for _, s := range stages {
		if s.first <= step {
			current = s
		}
	}
	return current
}
