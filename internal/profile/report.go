package profile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// tableRows is the most rows that a table lists. One more sums the rest.
const tableRows = 30

// Report adds up the timings of training steps. The zero value is empty.
type Report struct {
	steps  int
	totals map[Timing]Timing // by the parts that do not change
}

// Add counts the timings of one training step.
func (r *Report) Add(timings []Timing) {
	if r.steps++; r.totals == nil {
		r.totals = map[Timing]Timing{}
	}
	for _, t := range timings {
		key := t
		key.Calls, key.Time = 0, 0
		t.Calls, t.Time = t.Calls+r.totals[key].Calls, t.Time+r.totals[key].Time
		r.totals[key] = t
	}
}

// Steps is the number of training steps added.
func (r *Report) Steps() int { return r.steps }

// row is a group of timings.
type row struct {
	name           string
	calls          int
	seconds, floor float64
	flop, bytes    int64
}

func (r row) plus(o row) row {
	return row{r.name, r.calls + o.calls, r.seconds + o.seconds, r.floor + o.floor, r.flop + o.flop, r.bytes + o.bytes}
}

// Format returns tables of the mean step's time by op, by op and shape, and by layer.
func (r *Report) Format(roof Roofline) string {
	steps := float64(r.steps)
	heading := fmt.Sprintf("%10s %6s %8s %10s %8s", "ms", "share", "calls", "floor ms", "x floor")
	return fmt.Sprintf("Profile: the mean of %d steps. The floor is the time at %v.\n", r.steps, roof) +
		r.tables(roof, heading, func(row, all row) string {
			distance := "-"
			if row.floor > 0 {
				distance = fmt.Sprintf("%.1f", row.seconds/row.floor)
			}
			return fmt.Sprintf("%10.3f %5.1f%% %8.0f %10.3f %8s", 1e3*row.seconds/steps, 100*row.seconds/all.seconds,
				float64(row.calls)/steps, 1e3*row.floor/steps, distance)
		})
}

// FormatCounts returns the same tables for timings that have calls but no time.
func (r *Report) FormatCounts(roof Roofline) string {
	heading := fmt.Sprintf("%10s %10s %8s %10s", "MB", "GFLOP", "calls", "floor ms")
	return r.tables(roof, heading, func(row, _ row) string {
		return fmt.Sprintf("%10.1f %10.1f %8d %10.3f", float64(row.bytes)/1e6, float64(row.flop)/1e9, row.calls, 1e3*row.floor)
	})
}

func (r *Report) tables(roof Roofline, heading string, cells func(row, all row) string) string {
	var b strings.Builder
	table := func(title string, nameOf func(Timing) string) {
		rows := r.group(roof, nameOf)
		all := sum("all", rows)
		if len(rows) > tableRows+1 {
			rows = append(rows[:tableRows], sum(fmt.Sprintf("%d others", len(rows)-tableRows), rows[tableRows:]))
		}
		fmt.Fprintf(&b, "\n%s  %s\n", heading, title)
		for _, row := range slices.Insert(rows, 0, all) {
			fmt.Fprintf(&b, "%s  %s\n", cells(row, all), row.name)
		}
	}
	table("op", func(t Timing) string { return t.Kind })
	table("op and shapes", func(t Timing) string { return t.Kind + " " + t.Shape })
	table("layer", func(t Timing) string { return cmp.Or(t.Path, "(none)") })
	return b.String()
}

// group sums the timings that have the same name, and puts the slowest first.
func (r *Report) group(roof Roofline, nameOf func(Timing) string) []row {
	rows := map[string]row{}
	for _, t := range r.totals {
		name, calls := nameOf(t), int64(t.Calls)
		rows[name] = row{name, t.Calls, t.Time.Seconds(), roof.Floor(t), calls * t.FLOP, calls * t.Bytes}.plus(rows[name])
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b row) int {
		return cmp.Or(cmp.Compare(b.seconds, a.seconds), cmp.Compare(b.floor, a.floor), cmp.Compare(a.name, b.name))
	})
}

func sum(name string, rows []row) row {
	total := row{name: name}
	for _, r := range rows {
		total = total.plus(r)
	}
	return total
}
