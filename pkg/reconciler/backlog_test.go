package reconciler

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestTheBacklogFeedsOnlyAsFastAsItDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		b, fed := newBacklog(8), make(chan string, 10)
		go b.feed(ctx, func(key types.NamespacedName) { fed <- key.Name })
		expect := func(when string, after time.Duration, want ...string) {
			time.Sleep(after)
			synctest.Wait()
			var got []string
			for len(fed) > 0 {
				got = append(got, <-fed)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s: fed %v, want %v", when, got, want)
			}
		}

		for _, name := range []string{"a", "b", "a", "c", "d", "e", "f", "g", "h", "i", "j"} {
			b.add(types.NamespacedName{Name: name})
		}
		expect("While more events may come", gather/2)
		expect("With two slots", gather, "a", "b")
		b.done(types.NamespacedName{Name: "a"})
		expect("When one is done", 0, "c")
		expect("When the others hang", slotTimeout, "d", "e")
		expect("When those hang too", slotTimeout, "f", "g")
		expect("When only the workers for edits are left", 5*slotTimeout)
		b.done(types.NamespacedName{Name: "b"})
		expect("When a slow one is done", 0, "h")
	})
}
