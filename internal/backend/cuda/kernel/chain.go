package kernel

import (
	"slices"

	"github.com/syrinx-tts/syrinx/internal/compile"
)

// A chain is tasks that depend on each other, in the order in which each of its blocks runs them.
type chain struct {
	tasks  []*task
	counts []int // the numbers of rows that keep every dependency within a row
	rows   int   // the fastest of those, or 0 for a lone task, which needs no rows
	load
}

// joined returns the chains with one more task, which joins those that it depends on, or nil if it cannot.
func joined(chains []*chain, t *task) []*chain {
	c := &chain{counts: t.whole.rowCounts()}
	var others []*chain
	for _, other := range chains {
		if !slices.ContainsFunc(other.tasks, t.follows) {
			others = append(others, other)
			continue
		}
		c.tasks = append(c.tasks, other.tasks...)
		c.counts = slices.DeleteFunc(c.counts, func(rows int) bool {
			return !slices.Contains(other.counts, rows) ||
				slices.ContainsFunc(other.tasks, func(earlier *task) bool { return t.crossesRows(earlier, rows) })
		})
	}
	if c.tasks = append(c.tasks, t); len(c.tasks) == 1 {
		c.load = t.part(0).load()
		return append(others, c)
	}
	if len(c.counts) == 0 {
		return nil
	}
	c.chooseRows()
	return append(others, c)
}

func (c *chain) chooseRows() {
	private := c.private()
	var near []bool
	for _, rows := range c.counts {
		var block cost
		for _, t := range c.tasks {
			near = near[:0]
			for _, v := range t.views {
				near = append(near, private[v.Buffer] && v.Buffer.Size*t.whole.halves.ElementSize(v.Buffer) <= rows*maxSharedBytes/2)
			}
			block = block.plus(t.part(rows).cost(near))
		}
		if l := estimate(block, rows); c.rows == 0 || l.rank() < c.rank() {
			c.rows, c.load = rows, l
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

// crossesRows reports whether one of so many rows of t may depend on another row of the earlier task.
func (t *task) crossesRows(earlier *task, rows int) bool {
	return slices.ContainsFunc(t.after[earlier], func(c clash) bool {
		return !earlier.whole.cut(rows).footprint(c.earlier).union(t.whole.cut(rows).footprint(c.later)).apart(rows)
	})
}
