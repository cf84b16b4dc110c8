package reconciler

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestOnlyNewsCausesAPass(t *testing.T) {
	at := func(uid types.UID, version string) event {
		return event{Object: &metav1.ObjectMeta{UID: uid, ResourceVersion: version}}
	}
	gone := at("written", "10")
	gone.gone = true

	// In each case a pass writes version 10 of one object.
	for name, test := range map[string]struct {
		events []event
		news   bool
		// waiting is whether the write has yet to show.
		waiting bool
	}{
		"The write":                      {events: []event{at("written", "10")}},
		"What the write overtook":        {events: []event{at("written", "9")}, waiting: true},
		"That, and then the write":       {events: []event{at("written", "9"), at("written", "10")}},
		"A later change":                 {events: []event{at("written", "10"), at("written", "11")}, news: true},
		"A later change, after a relist": {events: []event{at("written", "11")}, news: true},
		"An older change of another":     {events: []event{at("other", "5")}, news: true, waiting: true},
		"A deletion, after a relist":     {events: []event{gone}, news: true},
		"A version that is not a number": {events: []event{at("written", "opaque")}, news: true, waiting: true},
	} {
		for when, outrun := range map[string]bool{"before the answer": true, "after the pass": false} {
			t.Run(name+", "+when, func(t *testing.T) {
				e, key, news := newEchoes(), types.NamespacedName{Name: "service"}, false
				hearAll := func() {
					for _, heard := range test.events {
						news = e.hear(key, heard) || news
					}
				}
				e.begin(key)
				if outrun {
					hearAll()
				}
				e.expect(at("written", "10"))
				news = e.end(key) || news
				if !outrun {
					hearAll()
				}

				if news != test.news {
					t.Errorf("Another pass: %t, want %t", news, test.news)
				}
				if waiting := len(e.known) > 0; waiting != test.waiting || len(e.early) > 0 {
					t.Errorf("Left behind: %v and %v", e.known, e.early)
				}
			})
		}
	}
}
