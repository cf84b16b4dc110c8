package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/record"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/system"
	"sigs.k8s.io/yaml"

	"modelwright.dev/modelwright/pkg/child"
	serviceinformer "modelwright.dev/modelwright/pkg/client/injection/informers/serving/v1beta1/inferenceservice"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/kinds"
	"modelwright.dev/modelwright/pkg/reconciler"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice"
	"modelwright.dev/modelwright/pkg/reconciler/namespace"
	"modelwright.dev/modelwright/pkg/reconciler/servingruntime"
	"modelwright.dev/modelwright/pkg/spec"
)

const syncTimeout = 2 * time.Minute

// compare runs the controller's own reconcilers once, in their preview mode.
func (c *connection) compare(ctx context.Context, systemNamespace, kserveNamespace string) (*comparison, error) {
	if err := kinds.RequireCRDs(ctx, c.Metadata); err != nil {
		return nil, err
	}
	if kserveNamespace == "" {
		var err error
		if kserveNamespace, err = c.findKServeSettings(ctx, systemNamespace); err != nil {
			return nil, err
		}
	} else if _, err := c.Kube.CoreV1().ConfigMaps(kserveNamespace).Get(ctx, config.KServeName, metav1.GetOptions{}); err != nil {
		return nil, fmt.Errorf("--kserve-namespace %s: %w", kserveNamespace, err)
	}

	// Knative's injection panics without this, which a pod has and a shell has not.
	if err := os.Setenv(system.NamespaceEnvKey, systemNamespace); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := record.NewFakeRecorder(1000) // Here they are only of bad settings.
	ctx, informers := injection.Default.SetupInformers(controller.WithEventRecorder(ctx, events), c.config)
	shared := reconciler.NewShared(ctx, c.Clients, config.StoreOptions{Namespace: systemNamespace, KServeNamespace: kserveNamespace})
	services, runtimes := inferenceservice.NewReconciler(ctx, shared), servingruntime.NewReconciler(ctx, shared)
	if err := c.mayListEverywhere(ctx, shared.Kinds.OfService()); err != nil {
		return nil, err
	}
	for _, informer := range informers {
		go informer.Run(ctx.Done())
	}
	slow := time.AfterFunc(syncTimeout, cancel)
	if err := shared.Sync(ctx); err != nil || !slow.Stop() {
		return nil, errors.New("the cluster could not be read in time; diff has to list KServe's kinds and their children in all namespaces")
	}
	cfg := shared.Settings.Load()
	if cfg.Missing != "" {
		return nil, errors.New(cfg.Missing)
	}

	result := &comparison{Settings: cfg.Home, Changes: []change{}, Problems: []string{}}
	var errs []error
	note := func(namespace, subject string, changes []child.Change, problems ...error) {
		errs = append(errs, result.note(namespace, subject, changes, problems))
	}
	all, err := serviceinformer.Get(ctx).Lister().InferenceServices(c.namespace).List(labels.Everything())
	errs = append(errs, err)
	for _, isvc := range all {
		changes, problems := services.Preview(ctx, isvc)
		note(isvc.Namespace, "InferenceService "+isvc.Namespace+"/"+isvc.Name, changes, problems...)
	}
	for _, key := range runtimes.Keys() {
		if c.covers(key.Namespace) {
			changes, problem := runtimes.Preview(ctx, key)
			note(key.Namespace, "runtime "+key.String(), changes, problem)
		}
	}
	telemetries, _ := shared.Kinds.Telemetry.InNamespace(c.namespace) // There are none without Istio.
	names := shared.ServedNamespaces()
	for _, telemetry := range telemetries {
		names = append(names, telemetry.GetNamespace())
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if c.covers(name) {
			outcome := namespace.Sync(ctx, shared, name, child.Preview)
			note(name, "namespace "+name, outcome.Changes, outcome.Telemetry.Err, outcome.CABundle)
		}
	}
	errs = append(errs, c.comparePods(ctx, result, cfg, services.Sources().Storage, all))
	for len(events.Events) > 0 {
		result.Problems = append(result.Problems, "settings: "+strings.TrimPrefix(<-events.Events, corev1.EventTypeWarning+" "))
	}
	result.sort()
	return result, errors.Join(errs...)
}

// mayListEverywhere fails at once where an informer would go on retrying in silence.
func (c *connection) mayListEverywhere(ctx context.Context, children []*child.Kind) error {
	_, err := c.serving.ServingV1beta1().InferenceServices(metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: 1})
	for _, kind := range children {
		if err == nil && kind.CRD == "" { // An optional kind may be both forbidden and absent.
			resource, _ := meta.UnsafeGuessKindToResource(kind.GVK)
			_, err = c.Metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
		}
	}
	if err != nil {
		return fmt.Errorf("diff has to list KServe's kinds and their children in all namespaces: %w", err)
	}
	return nil
}

func (c *connection) covers(namespace string) bool {
	return c.namespace == metav1.NamespaceAll || c.namespace == namespace
}

// note files what would stand in the controller's way as problems, and returns what stands in ours.
func (c *comparison) note(namespace, subject string, changes []child.Change, problems []error) error {
	var errs []error
	for _, change := range changes {
		kind := change.Kind.GVK.Kind
		if change.Kind.CRD == kinds.KnativeServiceCRD {
			kind = "KnativeService"
		}
		removesPods := change.Verb == child.Delete && (kind == "Deployment" || kind == "KnativeService")
		errs = append(errs, c.add(change.Verb, kind, namespace, change.Name, change.Before, change.After, change.Restarts || removesPods))
	}
	for _, problem := range problems {
		_, unusable := errors.AsType[*spec.Fault](problem)
		_, obstacle := errors.AsType[*child.Error](problem)
		switch {
		case problem == nil:
		case unusable || obstacle && !strings.Contains(problem.Error(), " in API group "): // The latter is RBAC refusing our user.
			c.Problems = append(c.Problems, subject+": "+oneLine(problem.Error()))
		default:
			errs = append(errs, fmt.Errorf("%s: %w", subject, problem))
		}
	}
	return errors.Join(errs...)
}

// findKServeSettings returns the namespace of the one inferenceservice-config that is not Modelwright's.
// A Modelwright that is installed already has chosen for itself.
func (c *connection) findKServeSettings(ctx context.Context, systemNamespace string) (string, error) {
	list, err := c.Kube.CoreV1().ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + config.KServeName})
	if err != nil {
		return "", err
	}
	var found []string
	for _, cm := range list.Items {
		if cm.Namespace != systemNamespace {
			found = append(found, cm.Namespace)
		}
	}
	if _, err := c.Kube.CoreV1().ConfigMaps(systemNamespace).Get(ctx, config.ModelwrightName, metav1.GetOptions{}); !apierrors.IsNotFound(err) || len(found) == 0 {
		return "", ignoreNotFound(err)
	}
	if len(found) > 1 {
		return "", fmt.Errorf("the namespaces %s each have an %s; choose one with --kserve-namespace", strings.Join(found, ", "), config.KServeName)
	}
	return found[0], nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func unifiedDiff(before, after any) (string, error) {
	var sides [2][]string
	for i, obj := range []any{before, after} {
		fields, err := authored(obj)
		if err != nil {
			return "", err
		}
		delete(fields, "apiVersion") // Only some clients fill these two in.
		delete(fields, "kind")
		text, err := yaml.Marshal(fields)
		if err != nil {
			return "", err
		}
		sides[i] = slices.Collect(strings.Lines(string(text)))
	}
	return difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: sides[0], B: sides[1], Context: 2})
}

func loggerOf(services []*v1beta1.InferenceService) func(namespace, name string) *v1beta1.LoggerSpec {
	return func(namespace, name string) *v1beta1.LoggerSpec {
		for _, isvc := range services {
			if isvc.Namespace == namespace && isvc.Name == name {
				return isvc.Spec.Predictor.Logger
			}
		}
		return nil
	}
}
