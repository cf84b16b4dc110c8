package child

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The reasons why a child cannot be had. They appear in conditions.
const (
	ReasonNotOwned     = "NotOwned"
	ReasonNotInstalled = "KindNotInstalled"
	ReasonInvalid      = "ChildInvalid"
	ReasonRefused      = "ChildRefused"
)

// Error is a lasting obstacle that the parent's owner should hear of. Other errors pass by themselves.
type Error struct {
	Reason, Message string
}

func (e *Error) Error() string {
	return e.Message
}

// Retryable reports whether err may clear without any event that would wake us.
func Retryable(err error) bool {
	if obstacle, ok := errors.AsType[*Error](err); ok {
		return obstacle.Reason == ReasonRefused
	}
	return err != nil
}

// classify sorts the server's answer to a write.
func classify(id string, err error) error {
	message := fmt.Sprintf("%s: %v", id, err)
	// Admission policies also answer "invalid", but they can change their minds.
	admission := strings.Contains(message, "denied") || strings.Contains(message, "failed calling webhook")
	switch {
	case apierrors.IsInvalid(err) && !admission, apierrors.IsRequestEntityTooLargeError(err):
		return &Error{ReasonInvalid, message}
	case admission, apierrors.IsForbidden(err), apierrors.IsBadRequest(err):
		return &Error{ReasonRefused, message}
	}
	return fmt.Errorf("%s: %w", id, err)
}
