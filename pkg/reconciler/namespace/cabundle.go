package namespace

import (
	"context"

	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"

	"modelwright.dev/modelwright/pkg/child"
)

// MakeCABundle returns a namespace's copy of the certificates that storage initializers trust.
func MakeCABundle(namespace, bundle string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: sharedMeta(namespace, constants.DefaultGlobalCaBundleConfigMapName),
		Data:       map[string]string{constants.DefaultCaBundleFileName: bundle},
	}
}

// caBundle keeps a copy that is no longer configured for as long as pods may have it mounted.
func (s *sync) caBundle(ctx context.Context) error {
	s.pass.Owns = func(obj child.Object) bool {
		data := obj.(*corev1.ConfigMap).Data
		leftByKServe := unmarked(obj) && len(data) == 1 && data[constants.DefaultCaBundleFileName] != ""
		// The copy may be its own source, and then is not ours to mark.
		isSource := s.cfg.StorageInitializer.CaBundleConfigMapName == obj.GetName() && s.namespace == s.cfg.Home
		return marked(obj) || s.served && leftByKServe && !isSource
	}
	switch {
	case !s.served:
		return s.remove(ctx, s.Kinds.CABundle, constants.DefaultGlobalCaBundleConfigMapName)
	case s.cfg.CABundle == "":
		return nil
	}
	return s.pass.Apply(ctx, s.Kinds.CABundle, MakeCABundle(s.namespace, s.cfg.CABundle), "").Err
}
