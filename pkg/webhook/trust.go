package webhook

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/controller"
	secretinformer "knative.dev/pkg/injection/clients/namespacedkube/informers/core/v1/secret"
	"knative.dev/pkg/logging"
	pkgreconciler "knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"
	certresources "knative.dev/pkg/webhook/certificates/resources"

	"modelwright.dev/modelwright/pkg/informer"
)

// configuration is a mutating or validating webhook configuration. Its rules are in config/; only its CA is ours to set.
type configuration struct {
	name    string
	source  informer.Source
	clients func(runtime.Object) []*admissionregistrationv1.WebhookClientConfig
	update  func(context.Context, runtime.Object) error
}

type configurationClient[T, L runtime.Object] interface {
	informer.Client[L]
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

func newConfiguration[T, L runtime.Object, C configurationClient[T, L]](
	name string, example T, client C, clients func(T) []*admissionregistrationv1.WebhookClientConfig,
) configuration {
	return configuration{
		name:    name,
		source:  informer.SourceOf(example, func(string) C { return client }),
		clients: func(obj runtime.Object) []*admissionregistrationv1.WebhookClientConfig { return clients(obj.(T)) },
		update: func(ctx context.Context, obj runtime.Object) error {
			_, err := client.Update(ctx, obj.(T), metav1.UpdateOptions{})
			return err
		},
	}
}

func mutatingConfiguration(ctx context.Context) configuration {
	return newConfiguration(mutatingName, &admissionregistrationv1.MutatingWebhookConfiguration{},
		kubeclient.Get(ctx).AdmissionregistrationV1().MutatingWebhookConfigurations(),
		func(c *admissionregistrationv1.MutatingWebhookConfiguration) (clients []*admissionregistrationv1.WebhookClientConfig) {
			for i := range c.Webhooks {
				clients = append(clients, &c.Webhooks[i].ClientConfig)
			}
			return clients
		})
}

func validatingConfiguration(ctx context.Context) configuration {
	return newConfiguration(validatingName, &admissionregistrationv1.ValidatingWebhookConfiguration{},
		kubeclient.Get(ctx).AdmissionregistrationV1().ValidatingWebhookConfigurations(),
		func(c *admissionregistrationv1.ValidatingWebhookConfiguration) (clients []*admissionregistrationv1.WebhookClientConfig) {
			for i := range c.Webhooks {
				clients = append(clients, &c.Webhooks[i].ClientConfig)
			}
			return clients
		})
}

// trust keeps the API server trusting the certificate that Knative's controller makes and rotates.
type trust struct {
	pkgreconciler.LeaderAwareFuncs
	configuration
	live    *informer.Named[runtime.Object]
	secrets corev1listers.SecretNamespaceLister
}

func newAdmission(ctx context.Context, a *admission, c configuration) *controller.Impl {
	key, secrets := types.NamespacedName{Name: c.name}, secretinformer.Get(ctx)
	a.trust = &trust{configuration: c, secrets: secrets.Lister().Secrets(system.Namespace())}
	a.PromoteFunc = func(bucket pkgreconciler.Bucket, enqueue func(pkgreconciler.Bucket, types.NamespacedName)) error {
		enqueue(bucket, key)
		return nil
	}
	impl := controller.NewContext(ctx, a, controller.ControllerOptions{WorkQueueName: c.name, Logger: logging.FromContext(ctx)})
	a.live = informer.NewNamed[runtime.Object](ctx, c.source, func(types.NamespacedName, bool) { impl.EnqueueKey(key) })
	_, err := secrets.Informer().AddEventHandler(cache.FilteringResourceEventHandler{
		FilterFunc: controller.FilterWithName(secretName),
		Handler:    controller.HandleAll(impl.EnqueueSentinel(key)),
	})
	informer.Must(err)
	return impl
}

func (t *trust) Reconcile(ctx context.Context, _ string) error {
	key := types.NamespacedName{Name: t.name}
	if !t.IsLeaderFor(key) {
		return controller.NewSkipKey(t.name)
	}
	secret, err := t.secrets.Get(secretName)
	if err != nil {
		return fmt.Errorf("reading the certificate: %w", err)
	}
	ca := secret.Data[certresources.CACert]
	live, err := t.live.Get(ctx, key)
	if live == nil || len(ca) == 0 {
		return err
	}

	next, changed := live.DeepCopyObject(), false
	for _, client := range t.clients(next) {
		if !bytes.HasPrefix(client.CABundle, ca) {
			// The last CA stays, for a replica that has yet to see the new certificate.
			if previous, _ := pem.Decode(client.CABundle); previous != nil {
				client.CABundle = slices.Concat(ca, pem.EncodeToMemory(previous))
			} else {
				client.CABundle = ca
			}
			changed = true
		}
	}
	if !changed {
		return nil
	}
	return t.update(ctx, next)
}
