models:
  default:
    model: ${MODEL_ID}
    price: {input: 3, output: 15} # a limit in dollars needs your model's price
tenants:
  acme: {monthly_cost_usd: 50}
  globex: {monthly_cost_usd: 5}
agents:
  triage:
    instructions: You answer a shop's customers. Trace late parcels, and send lost ones again.
    tools: {only: [trace_parcel, ship], converse: true}
    handoffs: [billing]
  billing:
    description: Refunds.
    instructions: You refund a shop's customers. Tell them the amount that was really paid back.
    tools: {only: [refund], ask: [refund], converse: true}
    handoffs: [triage]
