package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// clockTick is Linux's unit of CPU time in /proc.
const clockTick = 10 * time.Millisecond

var anonymousPages = regexp.MustCompile(`RssAnon:\s+(\d+) kB`)

// watchUsage samples a process's memory, less its executable's own pages, until the result is asked for.
func watchUsage(ctx context.Context, pid int) func() (cpu time.Duration, peakBytes float64, err error) {
	ctx, stop := context.WithCancel(ctx)
	peak := make(chan float64, 1)
	go func() {
		var highest float64
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // The read of stat below reports a missing /proc.
			if match := anonymousPages.FindSubmatch(status); match != nil {
				kilobytes, _ := strconv.ParseFloat(string(match[1]), 64)
				highest = max(highest, kilobytes*1024)
			}
		}
		peak <- highest
	}()
	return func() (time.Duration, float64, error) {
		stop()
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return 0, 0, fmt.Errorf("the benchmark needs Linux's /proc: %w", err)
		}
		// After the program's name come its state and, ten fields on, user and system time.
		fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
		user, _ := strconv.Atoi(fields[11])
		system, _ := strconv.Atoi(fields[12])
		return time.Duration(user+system) * clockTick, <-peak, nil
	}
}
