package reconciler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"knative.dev/pkg/controller"
)

// newRecorder uses the recorder in ctx, if there is one.
func newRecorder(ctx context.Context, client kubernetes.Interface) record.EventRecorder {
	recorder := controller.GetEventRecorder(ctx)
	if recorder == nil {
		broadcaster := record.NewBroadcaster(record.WithContext(ctx))
		broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.CoreV1().Events("")})
		recorder = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "modelwright"})
	}
	return quietFinalizers{recorder}
}

// quietFinalizers drops the event with which generated reconcilers announce each finalizer change.
// It tells users nothing, and costs two writes in every object's life.
type quietFinalizers struct {
	record.EventRecorder
}

func (q quietFinalizers) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	if reason != "FinalizerUpdate" {
		q.EventRecorder.Eventf(object, eventType, reason, format, args...)
	}
}
