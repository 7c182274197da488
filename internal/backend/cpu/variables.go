package cpu

import (
	"github.com/syrinx-tts/syrinx/graph"
	"github.com/syrinx-tts/syrinx/internal/backend/cpu/kernel"
	"github.com/syrinx-tts/syrinx/internal/compile"
	"github.com/syrinx-tts/syrinx/internal/ints"
)

// home is where the device keeps a variable.
type home struct {
	kernel.Addr
	borrowed []float32 // the variable's Data, if that is the place
}

// adopt takes the values of the variables that the device has not met before.
func (d *Device) adopt(buffers []*compile.Buffer) error {
	var copied []*graph.Variable
	for _, b := range buffers {
		if _, held := d.variables[b.Variable]; held || b.Kind != compile.Variable {
			continue
		}
		if d.borrows != nil && d.borrows(b.Variable) && kernel.CanBorrow(b.Variable.Data) {
			d.variables[b.Variable] = home{kernel.Borrow(b.Variable.Data), b.Variable.Data}
		} else {
			copied = append(copied, b.Variable)
		}
	}
	return d.house(copied)
}

// house copies the variables' Data to new memory of the device's own.
func (d *Device) house(variables []*graph.Variable) error {
	if len(variables) == 0 {
		return nil
	}
	size := 0
	for _, v := range variables {
		size += ints.RoundUp(len(v.Data), lineFloats)
	}
	region, err := kernel.Allocate(size)
	if err != nil {
		return err
	}
	d.storage = append(d.storage, region)
	take := carve(region)
	for _, v := range variables {
		d.variables[v] = home{Addr: take(len(v.Data))}
	}
	return d.Push(variables...)
}

// Push copies the variables' Data to the device. One that no graph has used yet is taken later.
func (d *Device) Push(variables ...*graph.Variable) error {
	for _, v := range variables {
		d.versions[v]++
	}
	return d.transfer(variables, func(host, device []float32) bulkCopy { return bulkCopy{device, host} })
}

// Pull copies the device's values to the variables' Data, which is the caller's from then on.
func (d *Device) Pull(variables ...*graph.Variable) error {
	if err := d.Peek(variables...); err != nil {
		return err
	}
	var returned []*graph.Variable
	for _, v := range variables {
		if d.variables[v].borrowed != nil {
			returned = append(returned, v)
		}
	}
	return d.house(returned)
}

// Peek is Pull for a caller that only reads the Data, and only until the next run. It costs nothing
// for a borrowed variable.
func (d *Device) Peek(variables ...*graph.Variable) error {
	return d.transfer(variables, func(host, device []float32) bulkCopy { return bulkCopy{host, device} })
}

func (d *Device) transfer(variables []*graph.Variable, direction func(host, device []float32) bulkCopy) error {
	if d.variables == nil {
		return errClosed
	}
	for _, v := range variables {
		if h, ok := d.variables[v]; ok && h.borrowed == nil {
			d.pool.run(direction(v.Data, h.Floats(v.Shape.Size())))
		}
	}
	return nil
}

// bulkCopy is the job of a copy. Most of its time goes on touching pages for the first time.
type bulkCopy struct{ to, from []float32 }

func (c bulkCopy) pieces() blocks {
	const hugePage = 2 << 20
	return blocks{min(len(c.to), len(c.from)), hugePage / kernel.FloatSize}
}

func (c bulkCopy) tasks() int { return c.pieces().count() }

func (c bulkCopy) run(_ *worker, task int) {
	first, n := c.pieces().at(task)
	copy(c.to[first:], c.from[first:][:n])
}
