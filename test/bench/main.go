// Bench compares Modelwright with KServe's manager, and both with the writes that the job cannot avoid.
// docs/performance.md gives the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

var (
	services   = flag.Int("services", 500, "how many services the comparison runs")
	namespaces = flag.Int("namespaces", 20, "over how many namespaces they are spread")
	parts      = flag.String("parts", "compare,models", "which parts to run: compare, models, scale, or converge for Modelwright's phases 1 and 2 alone")
	factor     = flag.Int("factor", 10, "how many times as many services the part scale runs")
	peer       = flag.Bool("kserve", true, "run KServe's manager too")
	profiles   = flag.String("profiles", "", "a folder for Modelwright's CPU and heap profiles of phases 1 and 2; taking them skews the figures")
)

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	all := map[string]func(context.Context) error{"compare": compare, "models": manyModels, "scale": scale, "converge": convergeOnly}
	for part := range strings.SplitSeq(*parts, ",") {
		if all[part] == nil {
			return fmt.Errorf("-parts: %q is not accepted; use compare, models, scale or converge", part)
		}
	}
	fmt.Printf("%d cores, %s/%s, %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	for part := range strings.SplitSeq(*parts, ",") {
		if err := all[part](ctx); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	return nil
}

func compare(ctx context.Context) error {
	size := size{*services, *namespaces}
	floor, err := measureFloor(ctx, size)
	if err != nil {
		return err
	}
	ours, err := measure(ctx, modelwright, size, true)
	if err != nil {
		return err
	}
	theirs := &result{}
	if *peer {
		if theirs, err = measure(ctx, kserve, size, true); err != nil {
			return err
		}
	}

	t := newTable(size.String(), "Modelwright", "KServe", "Ratio", "Target")
	row := func(name, format string, value func(*result) float64, target string) {
		peerValue, ratio := "", ""
		if *peer {
			peerValue, ratio = fmt.Sprintf(format, value(theirs)), fmt.Sprintf("%.2f", value(ours)/value(theirs))
		}
		t.row(name, fmt.Sprintf(format, value(ours)), peerValue, ratio, target)
	}
	perService := func(n int) float64 { return float64(n) / float64(size.services) }
	row("1. Until all children are made", "%.1f s", func(r *result) float64 { return r.create.Seconds() }, "")
	row("2. Until all are Ready", "%.1f s", func(r *result) float64 { return r.ready.Seconds() }, "")
	row(fmt.Sprintf("1 and 2, over the floor of %.1f s", floor.Seconds()), "%.2f", func(r *result) float64 { return (r.create + r.ready).Seconds() / floor.Seconds() }, "1.3")
	row("Requests a service, 1 and 2", "%.1f", func(r *result) float64 { return perService(r.requests) }, "15")
	row("Controller CPU, 1 and 2", "%.1f s", func(r *result) float64 { return r.cpu.Seconds() }, "ratio 0.40")
	row("Peak memory, 1 and 2", "%.0f MiB", func(r *result) float64 { return r.memory / (1 << 20) }, "ratio 0.67")
	row("3. Writes on a restart", "%.0f", func(r *result) float64 { return float64(r.restartWrites) }, "0")
	row("3. Reads on a restart", "%.0f", func(r *result) float64 { return float64(r.restartReads) }, "none a service")
	row("4. An edit at rest, median", "%.0f ms", func(r *result) float64 { return percentile(r.settledEdits, 50) }, "")
	row("4. An edit at rest, 99th percentile", "%.0f ms", func(r *result) float64 { return percentile(r.settledEdits, 99) }, "")
	row("4. An edit in a burst, median", "%.0f ms", func(r *result) float64 { return percentile(r.burstEdits, 50) }, "")
	row("4. An edit in a burst, 99th percentile", "%.0f ms", func(r *result) float64 { return percentile(r.burstEdits, 99) }, "ratio 0.10")
	row("4. Edits made in the burst", "%.0f", func(r *result) float64 { return float64(len(r.burstEdits)) }, "")
	row("5. Until all are deleted", "%.1f s", func(r *result) float64 { return r.deletion.Seconds() }, "")
	return t.Flush()
}

func convergeOnly(ctx context.Context) error {
	_, err := measure(ctx, modelwright, size{*services, *namespaces}, false)
	return err
}

func scale(ctx context.Context) error {
	t := newTable("Modelwright, phases 1 and 2", "Time a service", "Growth", "Memory", "Memory a service", "Growth")
	var base [2]float64
	for i, size := range []size{{*services, *namespaces}, {*services * *factor, *namespaces}, {*services * *factor, 1}} {
		r, err := measure(ctx, modelwright, size, false)
		if err != nil {
			return err
		}
		each := [2]float64{(r.create + r.ready).Seconds() * 1000 / float64(size.services), r.memory / 1024 / float64(size.services)}
		if i == 0 {
			base = each
		}
		growth := func(i int) string { return fmt.Sprintf("%+.0f%%", 100*(each[i]/base[i]-1)) }
		t.row(size.String(), fmt.Sprintf("%.1f ms", each[0]), growth(0), fmt.Sprintf("%.0f MiB", r.memory/(1<<20)), fmt.Sprintf("%.0f KiB", each[1]), growth(1))
	}
	return t.Flush()
}

// percentile is by nearest rank, in milliseconds.
func percentile(samples []time.Duration, p int) float64 {
	if len(samples) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[(len(sorted)*p+99)/100-1].Seconds() * 1000
}

// table prints Markdown.
type table struct {
	*tabwriter.Writer
}

func newTable(headings ...string) table {
	t := table{tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)}
	fmt.Fprintln(t)
	t.row(headings...)
	t.row(slices.Repeat([]string{"---"}, len(headings))...)
	return t
}

func (t table) row(cells ...string) {
	fmt.Fprintf(t, "| %s\t|\n", strings.Join(cells, "\t| "))
}
