package main

import (
	"context"
	"fmt"
)

// scale tells how the cost of a service changes with their number, and when they share one namespace.
func scale(ctx context.Context) error {
	t := newTable("Modelwright", "Time a service", "CPU a service", "Memory a service", "Peak, 1 and 2", "Peak, 3", "Writes, 3")
	var base []float64
	for _, size := range []size{{*services, *namespaces}, {*services * *factor, *namespaces}, {*services * *factor, 1}} {
		r, err := measure(ctx, modelwright, size, []phase{(*race).converge, (*race).restart})
		if err != nil {
			return err
		}
		n := float64(size.services)
		each := []float64{(r.create + r.ready).Seconds() * 1000 / n, r.converging.cpu.Seconds() * 1000 / n, r.converging.then(r.restarting).memory * 1024 / n}
		cells := []string{size.String()}
		for i, unit := range []string{"ms", "ms", "KiB"} {
			cell := fmt.Sprintf("%.0f %s", each[i], unit)
			if base != nil {
				cell += fmt.Sprintf(" (%+.0f%%)", 100*(each[i]/base[i]-1))
			}
			cells = append(cells, cell)
		}
		if base == nil {
			base = each
		}
		t.row(append(cells, fmt.Sprintf("%.0f MiB", r.converging.memory), fmt.Sprintf("%.0f MiB", r.restarting.memory), fmt.Sprint(r.restartWrites))...)
	}
	return t.Flush()
}
