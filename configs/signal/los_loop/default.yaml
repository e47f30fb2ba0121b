# The files are looked for in the working folder and then in the data folder.
model: Forecasting
data:
  class_path: SignalTables
  init_args:
    values: signals/los_loop/los_speed.csv.gz
    edges: signals/los_loop/los_adj.csv
    period: 288
