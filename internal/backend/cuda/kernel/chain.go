package kernel

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
)

// A chain is tasks that depend on each other, in the order in which each of its blocks runs them.
type chain struct {
	tasks  []*task
	cuts   []rowCut // those that keep every dependency within a row
	rowCut          // the fastest of them, or none for a lone task
	load
}

// joined returns the chains with one more task, which joins those that it depends on, or nil if it cannot.
func joined(chains []*chain, t *task) []*chain {
	c := &chain{cuts: slices.Clone(t.cuts)}
	var others []*chain
	for _, other := range chains {
		if !slices.ContainsFunc(other.tasks, t.follows) {
			others = append(others, other)
			continue
		}
		c.tasks = append(c.tasks, other.tasks...)
		c.cuts = slices.DeleteFunc(c.cuts, func(by rowCut) bool {
			return !slices.Contains(other.cuts, by) ||
				slices.ContainsFunc(other.tasks, func(earlier *task) bool { return t.crossesRows(earlier, by) })
		})
	}
	if c.tasks = append(c.tasks, t); len(c.tasks) == 1 {
		c.load = t.part(rowCut{}).load()
		return append(others, c)
	}
	if len(c.cuts) == 0 {
		return nil
	}
	c.chooseCut()
	return append(others, c)
}

func (c *chain) chooseCut() {
	private := c.private()
	var near []bool
	for _, by := range c.cuts {
		var block cost
		for _, t := range c.tasks {
			near = near[:0]
			for _, v := range t.views {
				near = append(near, private[v.Buffer] && v.Buffer.Size*t.whole.halves.ElementSize(v.Buffer) <= by.rows*DefaultShared/2)
			}
			block = block.plus(t.part(by).cost(near))
		}
		if l := estimate(block, by.rows); c.rows == 0 || l.rank() < c.rank() {
			c.rowCut, c.load = by, l
		}
	}
}

// private finds the temporary buffers that no other step uses.
func (c *chain) private() map[*compile.Buffer]bool {
	private, seen := map[*compile.Buffer]bool{}, map[*compile.Buffer]int{}
	for _, t := range c.tasks {
		for _, v := range t.views {
			if seen[v.Buffer]++; seen[v.Buffer] == t.uses[v.Buffer] && v.Buffer.Kind == compile.Temporary {
				private[v.Buffer] = true
			}
		}
	}
	return private
}

func (t *task) follows(earlier *task) bool { return t.after[earlier] != nil }

// crossesRows reports whether a row of t may depend on another row of the earlier task.
func (t *task) crossesRows(earlier *task, by rowCut) bool {
	return slices.ContainsFunc(t.after[earlier], func(c clash) bool {
		periodic := by.period > 0
		return !earlier.whole.cut(by).footprint(c.earlier, periodic).union(t.whole.cut(by).footprint(c.later, periodic)).apart(by.rows)
	})
}
