temporal_tools:
  quote:
    description: Price the shipping of a parcel.
    activity: Quote
    task_queue: logistics
    class: read
    schema: {type: object, properties: {order: {type: string}, kilos: {type: integer}}, required: [order, kilos]}
  ship:
    description: Ship a parcel.
    workflow: Ship
    task_queue: logistics
    timeout: 72h
    schema: {type: object, properties: {order: {type: string}, kilos: {type: integer}}, required: [order, kilos]}
