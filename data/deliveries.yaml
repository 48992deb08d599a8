# What brings a parcel in on time. One row of deliveries.csv is one parcel.
nodes:
  distance_km:   {type: positive}
  storm:         {type: binary}
  carrier:       {type: categorical, levels: [post, courier], knob: true, parents: [distance_km]}
  rush:          {type: binary, knob: true}
  packing_hours: {type: positive, parents: [rush]}
  on_time:       {type: binary, parents: [distance_km, storm, carrier, packing_hours]}
utility: {on_time: 1}
