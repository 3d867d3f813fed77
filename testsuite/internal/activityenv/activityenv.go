// Package activityenv runs an activity with no server, for the stand-ins of Temporal.
package activityenv

import (
	"context"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
)

// Try is one delivery of an activity. Its heartbeats go nowhere.
type Try struct {
	Name  string
	Input *commonpb.Payloads
	// Register adds the activity to the environment.
	Register func(*testsuite.TestActivityEnvironment)
	// Describe fills in what the activity is told of itself.
	Describe func(*activity.Info)
}

// Run returns the activity's result, which is nil if it has none.
func (t Try) Run(ctx context.Context, suite *testsuite.WorkflowTestSuite) (*commonpb.Payloads, error) {
	env := suite.NewTestActivityEnvironment()
	env.SetWorkerOptions(worker.Options{BackgroundActivityContext: ctx, Interceptors: []interceptor.WorkerInterceptor{&describer{describe: t.Describe}}})
	t.Register(env)
	value, err := env.ExecuteActivity(t.Name, RawValues(t.Input)...)
	if err != nil || !value.HasValue() {
		return nil, err
	}
	var raw converter.RawValue
	if err := value.Get(&raw); err != nil {
		return nil, err
	}
	return &commonpb.Payloads{Payloads: []*commonpb.Payload{raw.Payload()}}, nil
}

// RawValues returns payloads as arguments that the SDK passes on unchanged.
func RawValues(encoded *commonpb.Payloads) (values []any) {
	for _, payload := range encoded.GetPayloads() {
		values = append(values, converter.NewRawValue(payload))
	}
	return values
}

type describer struct {
	interceptor.WorkerInterceptorBase
	describe func(*activity.Info)
}

func (d *describer) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &inbound{interceptor.ActivityInboundInterceptorBase{Next: next}, d.describe}
}

type inbound struct {
	interceptor.ActivityInboundInterceptorBase
	describe func(*activity.Info)
}

func (i *inbound) Init(next interceptor.ActivityOutboundInterceptor) error {
	return i.Next.Init(&outbound{interceptor.ActivityOutboundInterceptorBase{Next: next}, i.describe})
}

type outbound struct {
	interceptor.ActivityOutboundInterceptorBase
	describe func(*activity.Info)
}

func (*outbound) RecordHeartbeat(context.Context, ...any) {}

func (o *outbound) GetInfo(ctx context.Context) activity.Info {
	info := o.Next.GetInfo(ctx)
	o.describe(&info)
	return info
}
