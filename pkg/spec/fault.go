// Package spec reads an InferenceService as its author meant it: its annotations, its defaults and
// what is wrong with it. The controller, the webhook and the plugin share it.
package spec

import (
	"fmt"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
)

// The reasons of a Fault, beside KServe's own for runtimes. They appear in conditions.
const (
	ReasonInvalidSpec            = "InvalidSpec"
	ReasonStorageNotSupported    = "StorageNotSupported"
	ReasonCredentialsUnavailable = "CredentialsUnavailable"
	ReasonInternalError          = "InternalError"
)

// Fault says why a service cannot be deployed as it is written.
type Fault struct {
	Reason string
	// Component is the one at fault; empty stands for the whole service.
	Component v1beta1.ComponentType
	Field     string
	Message   string
}

// Invalid returns a Fault that only an edit of the service can cure.
func Invalid(field, format string, args ...any) *Fault {
	return &Fault{Reason: ReasonInvalidSpec, Field: field, Message: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string {
	if f.Field == "" {
		return f.Message
	}
	return f.Field + ": " + f.Message
}
