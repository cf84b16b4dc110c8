package inferenceservice

import (
	"sync"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"modelwright.dev/modelwright/pkg/child"
)

// unsavedRecords carries what a pass did to children over a failed status write. Without it the next
// pass would take a label or a metrics Service that we have just made for someone else's.
type unsavedRecords struct {
	mu        sync.Mutex
	byService map[types.UID]unsaved
}

type unsaved struct {
	// replaces is what the status held. If it holds anything else, another write has superseded these records.
	replaces, records string
}

// of returns a service's newest records.
func (u *unsavedRecords) of(isvc *v1beta1.InferenceService) child.Records {
	u.mu.Lock()
	newer, ok := u.byService[isvc.UID]
	u.mu.Unlock()
	text := isvc.Status.Annotations[recordsAnnotation]
	if ok && newer.replaces == text {
		text = newer.records
	}
	return child.ParseRecords(text)
}

func (u *unsavedRecords) keep(isvc *v1beta1.InferenceService, records child.Records) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byService == nil {
		u.byService = map[types.UID]unsaved{}
	}
	u.byService[isvc.UID] = unsaved{replaces: isvc.Status.Annotations[recordsAnnotation], records: records.String()}
}

func (u *unsavedRecords) forget(uid types.UID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.byService, uid)
}
